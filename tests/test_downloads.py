import hashlib

import pytest

from cricshot.downloads import fetch, has_sha256
from cricshot.errors import DownloadError

RIGHT = has_sha256(hashlib.sha256(b"the clip").hexdigest())


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))


def test_a_file_is_fetched_once(file_server):
    folder, url = file_server
    (folder / "a.mp4").write_bytes(b"the clip")
    first = fetch(f"{url}/a.mp4", "a.mp4", RIGHT)
    (folder / "a.mp4").unlink()
    assert fetch(f"{url}/a.mp4", "a.mp4", RIGHT) == first
    assert first.read_bytes() == b"the clip"


def test_a_changed_file_is_not_kept(file_server, tmp_path):
    folder, url = file_server
    (folder / "a.mp4").write_bytes(b"another clip")
    with pytest.raises(DownloadError, match="not the expected file"):
        fetch(f"{url}/a.mp4", "a.mp4", RIGHT)
    assert not list(tmp_path.glob("home/**/*.mp4"))


def test_a_missing_file_is_named(file_server):
    with pytest.raises(DownloadError, match=r"a\.mp4 could not be downloaded.*404"):
        fetch(f"{file_server[1]}/a.mp4", "a.mp4", RIGHT)
