"""The folder in which everything of the user's is kept."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("CRICSHOT_HOME")
    return Path(chosen or platformdirs.user_data_path("cricshot")).expanduser().absolute()
