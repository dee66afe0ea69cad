"""What a Hugging Face Space reads from the repository."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_requirements_are_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if not line.startswith("#")] == project["dependencies"]
