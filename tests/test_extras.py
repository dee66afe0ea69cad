import subprocess
import sys

import pytest

from cricshot.errors import MissingExtraError
from cricshot.extras import require


@pytest.mark.parametrize(
    ("extra", "hidden"), [("train", "optuna"), ("annotate", "label_studio_sdk"), ("ray", "ray")]
)
def test_a_missing_extra_is_named_in_one_line(extra, hidden, monkeypatch):
    monkeypatch.setitem(sys.modules, hidden, None)
    with pytest.raises(MissingExtraError) as raised:
        require(extra, "Juggling")
    [line] = str(raised.value).splitlines()
    assert line.startswith("Juggling needs")
    assert line.endswith(f'pip install ".[{extra}]"')


def test_the_check_imports_nothing():
    check = "import sys, cricshot.extras as e; e.require('annotate'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True)
    assert not {"torch", "label_studio_sdk"} & set(done.stdout.split())
