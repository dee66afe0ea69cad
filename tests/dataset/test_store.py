import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import av
import pytest

from cricshot.dataset import feedback
from cricshot.dataset.export import export
from cricshot.dataset.snapshot import Snapshot, load_snapshot, record_snapshot
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from tests import videos
from tests.stores import add_clips, shots, take, vote


def run_sql(folder, script):
    with closing(sqlite3.connect(folder / "store.sqlite3")) as database:
        database.executescript(script)


def test_labels_are_appended_and_never_overwritten(store, tmp_path):
    [clip] = add_clips(store, tmp_path / "in", 1)
    first, second = vote("a", "pull"), vote("a", "hook")
    stale = first.model_copy(update={"at": first.at - timedelta(days=1)})
    assert store.add_labels(clip.id, [first, first, second, stale]) == [first, second]
    assert Store().history(clip.id) == [first, second]
    with pytest.raises(sqlite3.IntegrityError, match="never overwritten"):
        run_sql(store.folder, "UPDATE labels SET annotator = 'b'")


def test_a_snapshot_holds_only_settled_clips_and_does_not_change(store, tmp_path):
    clips = add_clips(store, tmp_path / "in", 5)
    store.add_labels(clips[0].id, [vote("a", "pull")])
    store.add_labels(clips[1].id, [vote("a", "pull"), vote("b", "hook")])
    store.add_labels(clips[2].id, [vote("a", "no_shot")])
    store.add_labels(clips[3].id, [vote("model", "pull", "model")])
    before = record_snapshot(store)
    assert [entry.clip for entry in before.entries] == [clips[0].id]
    assert [entry.clip for entry in before.no_shots] == [clips[2].id]
    assert before.new_since(None, store.vocabulary()) == 2
    assert record_snapshot(store).id == before.id

    store.add_labels(clips[0].id, [vote("a", "hook")])
    store.add_labels(clips[4].id, [vote("a", "flick")])
    assert record_snapshot(store).new_since(before, store.vocabulary()) == 2
    assert load_snapshot(store, before.id).entries == before.entries
    store.remove(clips[0])
    assert record_snapshot(store).new_since(before, store.vocabulary()) == 1


def test_a_snapshot_tells_a_persons_marks_from_a_models_that_were_let_stand(store, tmp_path):
    clips = add_clips(store, tmp_path / "in", 4)
    guess = vote("model", "hook", "model", contact_s=0.21, hand="right")
    histories = [
        [guess, vote("a", "pull", contact_s=0.2, hand="right")],
        [guess, vote("a", "pull", contact_s=0.08, hand="left")],
        [vote("a", "pull", contact_s=0.2, hand="right")],
        [vote("innings/0123456789ab", "pull", contact_s=0.2, hand="right")],
    ]
    for clip, history in zip(clips, histories, strict=True):
        store.add_labels(clip.id, history)
    snapshot = load_snapshot(store, record_snapshot(store).id)
    prefilled = {entry.clip: entry.prefilled for entry in snapshot.entries}
    assert [prefilled[clip.id] for clip in clips] == [("contact_s", "hand"), (), (), ("contact_s",)]


def test_removing_a_clip_takes_its_file_and_labels(store, tmp_path):
    gone, kept = add_clips(store, tmp_path / "in", 2, label="pull")
    store.remove(store.find(gone.id[:10]))
    assert (store.clips(), store.history(gone.id)) == ([kept], [])
    assert not store.path(gone).exists()
    assert "that you removed" in take(store, tmp_path / "in").notes[0]
    assert store.clips() == [kept]
    take(store, tmp_path / "in" / gone.name)
    assert (len(store.clips()), store.removed()) == (2, set())


def test_a_users_own_shot(store):
    assert store.add_shot(" Paddle  Sweep! ", "Fine,\n and soft.") == "paddle_sweep"
    assert store.add_shot("paddlesweep", "Finer.") == "paddle_sweep"
    assert [(s.name, s.description) for s in store.vocabulary().own] == [("paddle_sweep", "Finer.")]
    for name in ("Ramp", "no shot", "?!", "x" * 41):
        with pytest.raises(DataError):
            store.add_shot(name, "")


def test_a_renamed_shot_keeps_its_labels_and_its_old_name_is_still_read(store, tmp_path):
    store.add_shot("paddle", "Soft.")
    store.add_shot("dil", "")
    add_clips(store, tmp_path / "in", 1, label="paddle")
    before = record_snapshot(store)
    assert store.rename_shot("Paddle", "Lap sweep") == "lap_sweep"
    assert record_snapshot(store).new_since(before, store.vocabulary()) == 0
    with pytest.raises(DataError, match="former name of lap_sweep"):
        store.add_shot("paddle", "Another shot.")
    add_clips(store, tmp_path / "more", 1, first=1, label="paddle")
    assert shots(store) == {"0.mp4": "lap_sweep", "1.mp4": "lap_sweep"}
    assert take(store, tmp_path / "in", label="paddle").new_labels == {}
    for old, new in (("lap sweep", "ramp"), ("dil", "paddle"), ("pull", "tug"), ("dil", "?")):
        with pytest.raises(DataError):
            store.rename_shot(old, new)
    assert store.rename_shot("lap sweep", "paddle") == "paddle"
    assert set(shots(store).values()) == {"paddle"}
    assert store.vocabulary().own_shot("paddle").description == "Soft."


def test_a_shot_is_removed_only_once_no_label_needs_it(store, tmp_path):
    store.add_shot("paddle", "Soft.")
    [clip] = add_clips(store, tmp_path / "in", 1, label="paddle")
    with pytest.raises(DataError, match=clip.id[:10]):
        store.remove_shot("paddle")
    store.add_labels(clip.id, [vote("chair", "sweep", "ruling")])
    store.remove_shot("paddle")
    assert not store.vocabulary().has("paddle")
    store.add_labels(clip.id, [vote("chair", None, "ruling", "withdrawn")])
    assert store.vocabulary().own_shot("paddle").description == "Soft."


def test_an_ambiguous_name_lists_the_ids(store, tmp_path):
    for number, match in enumerate(("a", "b")):
        videos.distinct(tmp_path / "in" / match / "1.mp4", number)
    take(store, tmp_path / "in", unlabelled=True)
    with pytest.raises(DataError, match=".*".join(clip.id[:10] for clip in store.clips())):
        store.find("1.mp4")


def test_visitors_cannot_fill_the_disk(store, tmp_path, monkeypatch):
    monkeypatch.setattr(feedback, "MAX_WAITING", 1)
    feedback.suggest(store, videos.distinct(tmp_path / "a.mp4", 1), "pull")
    with pytest.raises(feedback.QueueFullError):
        feedback.suggest(store, videos.distinct(tmp_path / "b.mp4", 2), "pull")
    assert len(store.clips()) == 1


def test_only_a_visitors_pictures_are_kept(store, tmp_path):
    upload = videos.encode(tmp_path / "me.mp4", videos.scene(), sound_s=0.4)
    feedback.suggest(store, upload, "pull")
    with av.open(store.path(store.clips()[0])) as kept:
        assert [stream.type for stream in kept.streams] == ["video"]
    assert export(store, tmp_path / "out") == 0


def test_a_store_of_version_1_opens_whole(tmp_path):
    run_sql(tmp_path, Path(__file__).with_name("store_1.sql").read_text())
    store = Store(tmp_path)
    assert shots(store) == {"0.mp4": "paddle_sweep", "1.mp4": "disputed"}
    assert [clip.fold for clip in store.clips()] == [0, 1]
    assert record_snapshot(store).entries[0].annotation.contact_s == 0.2
    store.rename_shot("paddle sweep", "lap")
    assert shots(Store(tmp_path))["0.mp4"] == "lap"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: run_sql(folder, "PRAGMA user_version = 99"), "needs a newer CricShot"),
        (lambda folder: (folder / "store.sqlite3").write_text("junk" * 99), "cannot be used"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_alone(store, damage, message):
    damage(store.folder)
    before = (store.folder / "store.sqlite3").read_bytes()
    with pytest.raises(DataError, match=message):
        Store()
    assert (store.folder / "store.sqlite3").read_bytes() == before


def test_a_snapshot_holds_no_name_that_could_reach_a_bundle(store, tmp_path):
    add_clips(store, tmp_path / "Chepauk", 2, label="pull", group="Bilal's nets")
    snapshot = record_snapshot(store)
    assert not any(name in snapshot.model_dump_json() for name in ("Chepauk", "Bilal"))
    assert len({entry.group for entry in snapshot.entries}) == 1


def test_labels_and_snapshots_keep_their_stored_keys():
    assert {"voice", "reading"} <= vote("a", "pull").model_dump().keys()
    stored = (
        '{"store":"s","entries":[{"clip":"c","file":"f","source":"a","group":"g","fold":1,'
        '"reading":{"shot":"pull","hand":null,"start_s":null,"contact_s":0.5,"end_s":null,'
        '"faults":[]}}]}'
    )
    assert Snapshot.model_validate_json(stored).model_dump_json() == stored


_WITHOUT_EXTRAS = """
import sys
from cricshot.extras import MODULES

sys.modules.update(dict.fromkeys(MODULES["annotate"]))
from annotation.cli import main as annotate
from cricshot.cli.main import main

for command in sys.argv[1:]:
    assert main(["dataset", *command.split()]) == 0, command
assert main(["dataset", "audit"]) == annotate(["sync"]) == 1
"""


def test_the_store_needs_no_extra_and_what_does_names_it(store, tmp_path):
    videos.distinct(tmp_path / "in/pull/a.mp4", 1)
    commands = ["import in", "stats", "history a.mp4", "export out", "remove a.mp4"]
    commands += ["add-shot dil", "rename-shot dil lap", "remove-shot lap"]
    done = subprocess.run(
        [sys.executable, "-c", _WITHOUT_EXTRAS, *commands],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    audit, annotate = done.stderr.splitlines()
    assert audit.endswith('".[train]"')
    assert annotate.endswith('".[annotate]"')
