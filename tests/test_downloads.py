import hashlib
import shutil
import ssl
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cricshot.downloads import fetch
from cricshot.errors import DownloadError

RIGHT = hashlib.sha256(b"the clip").hexdigest()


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


def test_a_kept_copy_that_is_wrong_is_fetched_again(file_server):
    folder, url = file_server
    (folder / "a.mp4").write_bytes(b"the clip")
    fetch(f"{url}/a.mp4", "a.mp4", RIGHT).write_bytes(b"the")
    assert fetch(f"{url}/a.mp4", "a.mp4", RIGHT).read_bytes() == b"the clip"


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """The clip's HTTPS address, and the certificate that its server made for itself."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on the PATH")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "a.mp4").write_bytes(b"the clip")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/a.mp4", str(tmp_path / "certificate.pem")
        server.shutdown()


@pytest.mark.parametrize("known_to", ["certifi", "the system", "SSL_CERT_FILE"])
def test_a_server_is_trusted_once_its_authority_is_known(secure, monkeypatch, known_to):
    url, certificate = secure
    with pytest.raises(DownloadError, match="CERTIFICATE_VERIFY_FAILED"):
        fetch(url, "a.mp4", RIGHT)
    if known_to == "certifi":
        monkeypatch.setattr("certifi.where", lambda: certificate)
    elif known_to == "the system":
        monkeypatch.setattr(
            ssl.SSLContext,
            "set_default_verify_paths",
            lambda context: context.load_verify_locations(certificate),
        )
    else:
        monkeypatch.setenv(known_to, certificate)
    assert fetch(url, "a.mp4", RIGHT).read_bytes() == b"the clip"
