"""What goes to the Hub, and what happens when it is closed or stalls."""

import os
import subprocess
import sys
import traceback
from functools import partial

import pytest
from huggingface_hub import HfApi, constants, get_hf_file_metadata

from cricshot.cli.main import main
from cricshot.errors import DiskFullError, ModelError, ServiceError
from cricshot.hub import (
    CONFIG,
    WEIGHTS,
    fetch_model,
    fetch_pretrained,
    hub_errors,
    is_hub_id,
    upload,
)
from tests.disks import room_for


@pytest.fixture
def toy(hub):
    """A repository's files."""
    hub.files["models/club/toy"] = {CONFIG: b"{}", WEIGHTS: b"first"}
    return hub.files["models/club/toy"]


@pytest.fixture(params=["closed", "stalls"])
def lose_hub(request, hub, monkeypatch):
    """Returns the words for it."""

    def lose():
        if request.param == "closed":
            hub.close()
            return "the Hub cannot be reached"
        hub.stalls_on = "."
        monkeypatch.setattr("cricshot.hub.TIMEOUT_S", 0.05)
        impatient = partial(get_hf_file_metadata, timeout=0.05)
        monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", impatient)
        return "the Hub did not answer in time"

    return lose


@pytest.mark.parametrize(
    ("imports", "chosen", "is_off"),
    [
        ("cricshot, huggingface_hub.constants", None, True),
        ("huggingface_hub.constants, cricshot", None, True),
        ("cricshot, huggingface_hub.constants", "0", False),
    ],
)
def test_telemetry_is_off_unless_the_user_wants_it(imports, chosen, is_off):
    switches = ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK")
    environment = {name: value for name, value in os.environ.items() if name not in switches}
    script = f"import {imports}; print(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)"
    settings = environment | ({switches[0]: chosen} if chosen else {})
    printed = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)
    assert printed == f"{is_off}\n"


def test_a_download_asks_for_its_files_alone_and_tells_nothing_of_the_machine(hub, toy):
    fetch_model("club/toy", "It")
    assert all(" /club/toy/resolve/" in request for request, _ in hub.requests)
    agents = {headers["User-Agent"] for _, headers in hub.requests}
    assert agents
    assert not any("torch" in agent or "agent/" in agent for agent in agents)


def test_an_id_may_name_a_revision(hub, toy):
    first = hub.commit_of("models/club/toy")
    hub.earlier["models/club/toy", first] = dict(toy)
    toy[WEIGHTS] = b"second"
    assert (fetch_model(f"club/toy@{first}", "It") / WEIGHTS).read_bytes() == b"first"
    assert (fetch_model("club/toy@main", "It") / WEIGHTS).read_bytes() == b"second"
    with pytest.raises(ModelError, match="It has no revision v9"):
        fetch_model("club/toy@v9", "It")


def test_a_mistyped_folder_is_no_hub_id_with_or_without_a_revision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    assert all(map(is_hub_id, ["club/toy", "club/toy@v1.2", "club/toy@refs/pr/1"]))
    assert not any(map(is_hub_id, ["runs/toy", "runs/toy@refs/pr/1", "club/toy@", "toy@main"]))


@pytest.mark.parametrize(
    ("variable", "below"),
    [("HF_HUB_CACHE", "."), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
def test_a_cached_commit_is_found_without_importing_the_client(
    hub, toy, tmp_path, monkeypatch, variable, below
):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache" / below))
    folder = fetch_model("club/toy", "It")
    for name in ("HF_HUB_CACHE", "HF_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "cache"))
    script = (
        "import sys; sys.modules['huggingface_hub'] = None; from cricshot import hub;"
        f"print(hub.fetch_pretrained('club/toy', 'It', '{folder.name}'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{folder}\n"


def test_without_the_hub_the_cached_model_serves_and_another_is_named(toy, lose_hub):
    folder = fetch_model("club/toy", "It")
    cause = lose_hub()
    assert fetch_model("club/toy", "It") == folder
    with pytest.raises(ModelError, match=f"It is not cached, and {cause}"):
        fetch_model("club/other", "It")


@pytest.mark.parametrize(
    "command",
    [["publish", "club/ours", "--model", "kumar-lrcn"], ["dataset", "import", "club/set"]],
)
def test_without_the_hub_a_command_says_so_in_one_line(command, lose_hub, store, capsys):
    cause = lose_hub()
    assert main(command) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert "Errno" not in line
    assert store.clips() == []


def test_an_update_that_finds_no_room_leaves_the_last_model_in_use(hub, toy):
    fetch_model("club/toy", "It")
    toy[WEIGHTS] = bytes(200_000)
    with pytest.raises(DiskFullError, match="no room"), room_for(100_000):
        fetch_model("club/toy", "It")
    hub.close()
    assert (fetch_model("club/toy", "It") / WEIGHTS).read_bytes() == b"first"


@pytest.mark.parametrize("name", ["../../etc", "/etc", "hf-hub:club/toy", "a/b/c", ""])
def test_a_backbone_that_is_no_hub_id_is_named_and_not_asked_for(hub, name):
    with pytest.raises(ModelError):
        fetch_pretrained(name, "The backbone")
    assert hub.requests == []


@pytest.mark.parametrize("token", ["hf_secret", "hf_secret\x0b!", "hf_secret\N{EM DASH}"])
def test_no_error_shows_the_token(hub, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(ServiceError, match="your token") as raised, hub_errors("It failed"):
        HfApi().create_repo("club/ours")
    assert "hf_secret" not in "".join(traceback.format_exception(raised.value))


def test_nothing_that_is_published_holds_the_token(hub, capsys):
    assert main(["publish", "club/ours", "--model", "kumar-lrcn"]) == 0
    assert "README.md" in hub.files["models/club/ours"]
    assert hub.TOKEN.encode() not in b"".join(hub.files["models/club/ours"].values())
    assert hub.TOKEN not in "".join([*capsys.readouterr(), *(line for line, _ in hub.requests)])


@pytest.mark.parametrize("status", [400, 402, 403, 429, 500])
@pytest.mark.parametrize(
    "command",
    [
        ["publish", "club/ours", "--model", "kumar-lrcn"],
        ["dataset", "import", "club/set"],
        ["publish", "club/ours", "--model", "club/theirs"],
    ],
)
def test_a_refusal_is_passed_on_in_the_hubs_words(hub, store, capsys, command, status):
    hub.refusals["."] = (status, f"The balance of {hub.TOKEN} is too low.")
    assert main(command) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert f'the Hub answered {status}, "The balance of [token] is too low"' in line


def test_many_files_go_up_in_commits_that_the_hub_takes(hub, toy, tmp_path):
    (tmp_path / "clip").write_bytes(b"from a file")
    files = {f"media/{number}.mp4": b"%d" % number for number in range(250)}
    upload(HfApi(), "club/toy", {**files, "clip": tmp_path / "clip"})
    assert toy == {CONFIG: b"{}", WEIGHTS: b"first", **files, "clip": b"from a file"}
    assert sum("/commit/" in request for request, _ in hub.requests) == 3


@pytest.mark.parametrize("pattern", ["media/{}.mp4", "media/{}/clip.mp4"])
def test_a_folder_that_the_hub_would_refuse_is_named_before_anything_is_sent(hub, pattern):
    files = {pattern.format(number): b"" for number in range(hub.ENTRIES_PER_FOLDER + 1)}
    with pytest.raises(ServiceError, match="media/ would hold 10,001"):
        upload(HfApi(), "club/set", files, repo_type="dataset")
    assert hub.requests == []


def test_a_large_files_refusal_is_passed_on_too(hub, monkeypatch, capsys):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    hub.upload_mode, hub.refusals["PUT /storage"] = "lfs", (403, "Storage limit reached")
    assert main(["publish", "club/ours", "--model", "kumar-lrcn"]) == 1
    assert '403, "Storage limit reached"' in capsys.readouterr().err
