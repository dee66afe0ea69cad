import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("CRICSHOT_TEST_DATA")
    if not folder:
        pytest.skip("CRICSHOT_TEST_DATA is not set")
    return Path(folder).resolve()
