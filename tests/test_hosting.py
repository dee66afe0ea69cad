"""What a Hugging Face Space reads from the repository."""

import tomllib
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import metadata_load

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
