"""Each way of writing names a full disk, and leaves what was there as it was."""

import numpy as np
import pytest
import torch

from annotation.cli import main as annotate
from annotation.jobs import Job, read_job
from annotation.worker import work
from cricshot.cli.main import main
from cricshot.downloads import fetch
from cricshot.errors import DataError, DiskFullError, DownloadError
from cricshot.features.cache import FeatureCache
from cricshot.files import content_id
from cricshot.innings.view import ShotListView
from cricshot.models.bundle import SHIPPED
from cricshot.models.history import choose, live_model
from cricshot.progress import silent
from cricshot.reports.explanation import write_explanation
from cricshot.reports.innings import export_names, write_exports
from cricshot.training.loop import AtomicCheckpointIO
from tests import videos
from tests.disks import contents, room_for
from tests.innings_fakes import fake_record
from tests.stores import add_clips, everything


def refused(command, arguments, room, capsys):
    with room_for(room):
        status = command(arguments)
    [line] = capsys.readouterr().err.splitlines()
    return status == 1 and "There is no room to write" in line


def test_an_import_stops_and_can_be_done_again(store, tmp_path, capsys):
    add_clips(store, tmp_path / "first", 1, label="pull")
    path = videos.distinct(tmp_path / "big.mp4", 5)
    path.write_bytes(path.read_bytes() + bytes(300_000))
    before, files = everything(store), contents(store.folder / "media")
    assert refused(main, ["dataset", "import", str(path)], 200_000, capsys)
    assert (everything(store), contents(store.folder / "media")) == (before, files)
    assert main(["dataset", "import", str(path)]) == 0


def test_an_export_leaves_no_folder(store, tmp_path, capsys):
    add_clips(store, tmp_path / "first", 1, label="pull")
    # The first export also writes to the store.
    assert main(["dataset", "export", str(tmp_path / "earlier")]) == 0
    assert refused(main, ["dataset", "export", str(tmp_path / "out/set")], 100, capsys)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_shot_list_keeps_its_strokes(shot_list):
    before = shot_list.state(), shot_list.entries()
    records = [fake_record(30.0 + n) for n in range(200)]
    with pytest.raises(DataError, match="disk may be full"), room_for(100_000):
        shot_list.record(records, scanned_s=300)
    assert (shot_list.state(), shot_list.entries()) == before


@pytest.mark.parametrize("room", [100, 60_000], ids=["in a list", "in the reel"])
def test_a_scans_earlier_exports_stay(shot_list, tmp_path, room):
    out, view = tmp_path / "out", ShotListView.of(shot_list)
    write_exports(out, export_names(clips=False, reel=False), view, silent)
    before = contents(out)
    with pytest.raises(DiskFullError, match=r"no room to write in .*out"), room_for(room):
        write_exports(out, export_names(clips=False, reel=True), view, silent)
    assert contents(out) == before


def test_an_explanation_is_whole_or_absent(tmp_path):
    with pytest.raises(DiskFullError), room_for(100):
        write_explanation(tmp_path, "a.mp4", {"analysis.json": b"{}", "overlay.mp4": bytes(200)})
    assert list(tmp_path.iterdir()) == []


def test_training_keeps_its_last_checkpoint(tmp_path):
    AtomicCheckpointIO().save_checkpoint({"epoch": 1}, tmp_path / "last.ckpt")
    before = contents(tmp_path)
    with pytest.raises(DiskFullError), room_for(10_000):
        AtomicCheckpointIO().save_checkpoint(
            {"weights": torch.zeros(50_000)}, tmp_path / "last.ckpt"
        )
    assert contents(tmp_path) == before


def test_trainings_cache_keeps_no_part(tmp_path, monkeypatch):
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path))
    with pytest.raises(DiskFullError), room_for(1000):
        FeatureCache("toy", "recipe")["key"] = {"values": np.zeros(1000)}
    assert contents(tmp_path) == {}


def test_the_live_model_stays_live(store, capsys):
    assert refused(annotate, ["use", str(SHIPPED / "cricshot")], 100_000, capsys)
    with pytest.raises(DiskFullError), room_for(10):
        choose("another")
    assert live_model() == "cricshot"
    assert not list(store.folder.parent.glob("models/*/"))


def test_a_job_can_be_taken_up_again(store, monkeypatch):
    def train(job, progress):
        with room_for(10):
            (store.folder / "weights").write_bytes(bytes(100))

    monkeypatch.setattr("annotation.worker._train", train)
    Job(number=1, snapshot="", parent="cricshot").save()
    work(1)
    assert read_job(1).state == "interrupted"
    assert "no room" in read_job(1).summary()


def test_a_download_is_not_kept(file_server, tmp_path, monkeypatch):
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))
    (file_server[0] / "a.task").write_bytes(bytes(200_000))
    with pytest.raises(DownloadError, match="could not be saved"), room_for(100_000):
        fetch(f"{file_server[1]}/a.task", "a.task", content_id(file_server[0] / "a.task"))
    assert contents(tmp_path / "home") == {}
