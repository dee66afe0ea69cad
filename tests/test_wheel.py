"""An install has everything that a checkout has."""

from email import message_from_bytes
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

import cricshot
from cricshot.extras import MODULES

ROOT = Path(__file__).parents[1]


def files_in(folder):
    paths = (path for path in (ROOT / folder).rglob("*") if path.is_file())
    return {p.relative_to(ROOT).as_posix() for p in paths if "__pycache__" not in p.parts}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("wheel"))
    [path] = WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"])
    with ZipFile(path) as archive:
        yield archive


def test_each_extra_brings_the_packages_that_are_checked_for(wheel):
    metadata = message_from_bytes(wheel.read(f"cricshot-{cricshot.__version__}.dist-info/METADATA"))
    needs = list(map(Requirement, metadata.get_all("Requires-Dist")))

    def brought(extra):
        names = {r.name for r in needs if not r.marker or r.marker.evaluate({"extra": extra})}
        return {name.replace("scikit-learn", "sklearn").replace("-", "_") for name in names}

    plain = brought("")
    assert [name for name in plain if "opencv" in name] == ["opencv_contrib_python"]
    for extra, modules in MODULES.items():
        assert brought(extra) - plain - {"opencv_python_headless"} == set(modules)
        assert brought(extra) <= brought("all") < brought("dev")


def test_the_wheel_holds_the_code_its_files_and_the_weights_and_no_more(wheel):
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    weights = {f"cricshot/{name}" for name in files_in("weights")}
    assert "cricshot/weights/cricshot/model.safetensors" in weights
    assert held == files_in("cricshot") | files_in("annotation") | weights
