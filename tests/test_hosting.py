"""What a Hugging Face Space reads from the repository."""

import runpy
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import metadata_load

from cricshot.errors import CricShotError
from cricshot.runtime import device, threads

ROOT = Path(__file__).parents[1]


def test_the_requirements_are_the_projects_dependencies_with_the_train_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    wanted = project["dependencies"] + project["optional-dependencies"]["train"]
    assert [line for line in lines if not line.startswith("#")] == wanted


def test_the_readme_starts_a_space_with_our_gradio():
    settings = metadata_load(ROOT / "README.md")
    assert settings["sdk"] == "gradio" and (ROOT / settings["app_file"]).is_file()
    assert version("gradio").split(".")[:2] == settings["sdk_version"].split(".")[:2]
    assert len(settings["short_description"]) <= 60
    assert settings["python_version"] == "3.12"  # The only one of ours that ZeroGPU has.


def test_on_zero_gpu_a_function_is_declared_and_the_listed_card_is_left_alone(monkeypatch):
    declared = []
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=lambda **_: declared.append))
    monkeypatch.setattr(device, "_chosen", device._chosen.__wrapped__)
    monkeypatch.setattr(device, "has_gpu_driver", pytest.fail)
    for is_set, count in (("", 0), ("true", 1)):
        monkeypatch.setenv("SPACES_ZERO_GPU", is_set)
        runpy.run_path(ROOT / "app.py")
        assert len(declared) == count
    monkeypatch.setenv(device.SETTING, "auto")
    assert device.best_device() == "cpu"
    with pytest.raises(CricShotError, match="On ZeroGPU"):
        device.request_device("cuda")


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 96)])
def test_a_container_uses_its_quota_and_not_its_hosts_cores(quota, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(threads, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 96)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(192), raising=False)
    assert threads._cores.__wrapped__() == cores
