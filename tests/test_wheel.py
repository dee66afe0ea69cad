"""An install has everything that a checkout has."""

from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def files_in(folder):
    paths = (path for path in (ROOT / folder).rglob("*") if path.is_file())
    return {p.relative_to(ROOT).as_posix() for p in paths if "__pycache__" not in p.parts}


def test_the_wheel_holds_the_code_its_files_and_the_weights_and_no_more(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    weights = {f"cricshot/{name}" for name in files_in("weights")}
    assert "cricshot/weights/cricshot/model.safetensors" in weights
    assert held == files_in("cricshot") | files_in("annotation") | weights
