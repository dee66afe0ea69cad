import json
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cricshot.cli.main import main
from cricshot.dataset.duplicates import find_duplicates
from cricshot.dataset.examples import load_folder
from cricshot.dataset.export import export
from cricshot.dataset.importers import ImportBatch, ImportRecord
from cricshot.dataset.ingest import ImportOptions, Ingester
from cricshot.dataset.store import TEAM_SERVER, Store
from cricshot.errors import CricShotError, DataError
from tests import videos
from tests.stores import add_clips, everything, shots, take, vote


def lay_out(root, *names):
    for seed, name in enumerate(names):
        codec = "mpeg4" if name.endswith(".avi") else "libx264"
        videos.distinct(root / name, seed, codec=codec)
    return root


def test_both_public_data_sets_names_in_any_case(store, tmp_path):
    expected = {
        "cover/a.avi": "cover_drive",
        "DEFENSE/b.avi": "defensive",
        "straight/c.avi": "straight_drive",
        "train/Lofted Legside/vid7_1.avi": "lofted",
        "test/Down The Wicket/vid7_2.avi": "down_the_wicket",
        "Reverse-Sweep/nets on Monday/d.mp4": "reverse_sweep",
        "unlabelled/e.mp4": "unlabelled",
        "f.mp4": "unlabelled",
    }
    summary = take(store, lay_out(tmp_path / "shots", *expected))
    assert (summary.problems, summary.unknown) == ([], {})
    assert shots(store) == {name.rpartition("/")[2]: shot for name, shot in expected.items()}
    groups = [store.find(name).group for name in ("vid7_1.avi", "vid7_2.avi", "d.mp4")]
    assert groups == ["vid7", "vid7", "nets on Monday"]
    assert [shot.name for shot in store.vocabulary().own] == ["down_the_wicket"]


@pytest.mark.parametrize(
    ("name", "shot"), [("Reverse Sweep", "reverse_sweep"), ("cut", "unlabelled")]
)
def test_the_folder_itself_labels_its_clips_only_by_a_full_name(store, tmp_path, name, shot):
    take(store, lay_out(tmp_path / name, "a.mp4"))
    assert shots(store) == {"a.mp4": shot}


def test_importing_twice_or_from_a_copy_adds_nothing(store, tmp_path):
    root = lay_out(tmp_path / "shots", "pull/a.mp4", "hook/b.mp4", "c.mp4")
    take(store, root)
    before = everything(store)
    for source in (root, shutil.copytree(root, tmp_path / "copy")):
        summary = take(store, source)
        assert (summary.new_clips, summary.known_clips, summary.new_labels) == (0, 3, {})
    assert everything(store) == before


def test_a_source_corrects_itself_but_only_disputes_another(store, tmp_path):
    root = lay_out(tmp_path / "shots", "pull/a.mp4")
    take(store, root)
    (root / "pull").rename(root / "hook")
    take(store, root)
    assert [label.annotation.shot for label in store.history(store.clips()[0].id)] == [
        "pull",
        "hook",
    ]
    assert shots(store) == {"a.mp4": "hook"}
    take(store, root, source="a friend", label="flick")
    assert shots(store) == {"a.mp4": "disputed"}


def test_an_unknown_label_is_named_with_the_nearest_and_can_be_mapped(store, tmp_path, capsys):
    root = lay_out(tmp_path / "shots", "revrse sweep/a.mp4", "pull/b.mp4")
    assert main(["dataset", "import", str(root)]) == 1
    message = "1 clip: 'revrse sweep' is not a known shot; the nearest is reverse_sweep"
    message += " (revrse sweep/a.mp4)"
    assert message in capsys.readouterr().err
    assert shots(store) == {"b.mp4": "pull"}
    assert main(["dataset", "import", str(root), "--map", "revrse sweep=reverse sweep"]) == 0
    assert shots(store) == {"b.mp4": "pull", "a.mp4": "reverse_sweep"}


def test_a_new_shots_folder_above_its_matches_is_named(store, tmp_path, capsys):
    root = lay_out(tmp_path / "mine", "Inside Out/final/a.mp4", "Inside Out/semi/b.mp4")
    assert main(["dataset", "import", str(root)]) == 1
    assert "known shot: Inside Out. To use one as a shot" in "".join(capsys.readouterr())
    assert main(["dataset", "add-shot", "inside out"]) == 0
    assert main(["dataset", "import", str(root)]) == 0
    assert shots(store) == {"a.mp4": "inside_out", "b.mp4": "inside_out"}


def test_a_bad_or_contradicted_clip_does_not_stop_the_rest(store, tmp_path):
    root = lay_out(tmp_path / "shots", "pull/a.mp4", "hook/b.mp4")
    shutil.copy(root / "pull/a.mp4", root / "hook/a again.mp4")
    (root / "pull/notes.mp4").write_text("not a video")
    twice, broken = take(store, root).problems
    assert "pull/a.mp4" in twice
    assert "hook/a again.mp4" in twice
    assert broken.startswith("pull/notes.mp4: The file is damaged")
    assert shots(store) == {"b.mp4": "hook"}


@pytest.mark.parametrize("place", ["Reverse Sweep/cut/a.mp4", "shots/sweep/reverse/a.mp4"])
def test_folders_that_say_two_things_are_refused(store, tmp_path, place):
    [problem] = take(store, lay_out(tmp_path, place) / place.partition("/")[0]).problems
    assert "say both reverse_sweep and" in problem


def test_a_wrapper_folder_is_no_group_and_a_linked_folder_is_read(store, tmp_path):
    root = lay_out(tmp_path, "in/CricShot10/pull/a.mp4", "elsewhere/b.mp4") / "in"
    (root / "CricShot10/hook").symlink_to(tmp_path / "elsewhere")
    (root / "CricShot10/loop").symlink_to(root)
    assert len(take(store, root).groups) == 2
    assert shots(store) == {"a.mp4": "pull", "b.mp4": "hook"}


def test_clips_that_stood_alone_join_their_match_once_it_is_named(store, tmp_path):
    add_clips(store, tmp_path / "in", 3)
    take(store, tmp_path / "in", group="the final")
    assert "stay in that group" in take(store, tmp_path / "in", group="another").notes[0]
    assert {(clip.group, clip.fold) for clip in store.clips()} == {("the final", 0)}


def test_importing_again_puts_back_a_lost_file(store, tmp_path):
    [clip] = add_clips(store, tmp_path / "in", 1, label="pull")
    before = everything(store)
    store.path(clip).unlink()
    take(store, tmp_path / "in")
    assert everything(store) == before


def test_a_models_labels_are_never_settled(store, tmp_path):
    root = lay_out(tmp_path / "shots", "pull/a.mp4")
    take(store, root, model_labelled=True)
    assert shots(store) == {"a.mp4": "unlabelled"}


def test_folds_are_by_group_and_stay_as_the_data_grows(store, tmp_path):
    first = add_clips(store, tmp_path / "one", 5, label="pull")
    assert sorted(clip.fold for clip in first) == [0, 1, 2, 3, 4]
    match = add_clips(store, tmp_path / "two", 3, first=5, group="the final")
    add_clips(store, tmp_path / "three", 4, first=8)
    match += add_clips(store, tmp_path / "four", 2, first=12, group="the final")
    assert len({clip.fold for clip in match}) == 1
    assert store.clips()[:5] == first


@pytest.fixture
def full_store(store, tmp_path):
    store.add_shot("paddle", "=Soft, and fine.")
    clips = add_clips(store, tmp_path / "in", 4, source="=cmd|' /c calc'!A0", group="n/a")
    edits = [vote("a", "pull"), vote("a", "paddle", contact_s=0.2, faults=("closed face",))]
    store.add_labels(clips[0].id, [vote("model", "hook", "model"), *edits])
    store.add_labels(clips[1].id, [vote("a", "pull"), vote("b", "hook")])
    store.add_labels(clips[2].id, [vote("a", "pull"), vote("a", None, action="withdrawn")])
    return store


def test_a_backup_imports_again_whole(full_store, tmp_path):
    before = everything(full_store)
    (tmp_path / "out").mkdir()
    assert export(full_store, tmp_path / "out", originals=True) == 4
    rows = list(map(json.loads, (tmp_path / "out/metadata.jsonl").read_text().splitlines()))
    assert [row["label"] for row in rows] == ["paddle", None, None, None]
    for store in (Store(tmp_path / "other"), Store(tmp_path / "other"), full_store):
        assert take(store, tmp_path / "out").problems == []
        assert everything(store) == before
    with pytest.raises(DataError, match="not an empty folder"):
        export(full_store, tmp_path / "out")


def test_a_hub_data_set(full_store, hub, tmp_path):
    export(full_store, tmp_path / "out", originals=True)
    hub.add("datasets/club/exported", tmp_path / "out")
    hub.add("datasets/club/plain", lay_out(tmp_path / "plain", "train/hook/a.MP4"))
    take(exported := Store(tmp_path / "a"), "club/exported")
    assert everything(exported) == everything(full_store)
    take(plain := Store(tmp_path / "b"), "club/plain")
    assert (shots(plain), plain.clips()[0].source) == ({"a.MP4": "hook"}, "club/plain")
    with pytest.raises(CricShotError, match="club/typo could not be fetched"):
        take(plain, "club/typo")


def test_a_data_sets_list_cannot_reach_outside_it(store, tmp_path):
    private = videos.distinct(tmp_path / "private.mp4", 1)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/metadata.csv").write_text(f"file_name\n../private.mp4\n{private}\n")
    assert len(take(store, tmp_path / "set").problems) == 2
    assert store.clips() == []


def test_a_killed_import_loses_and_duplicates_nothing(store, tmp_path):
    root = lay_out(
        tmp_path / "shots", *(f"{s}/{n}.mp4" for s in ("pull", "hook") for n in range(20))
    )
    command, rng = [sys.executable, "-m", "cricshot", "dataset", "import", root], random.Random(0)
    for _ in range(8):
        count = len(store.clips())
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and len(store.clips()) == count:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
    take(store, root)
    take(whole := Store(tmp_path / "whole"), root)
    assert everything(store)[:2] == everything(whole)[:2]
    assert [len(history) for history in everything(store)[2]] == [1] * 40
    assert sum(path.is_file() for path in (store.folder / "media").rglob("*")) == 40


def test_a_copy_that_another_import_adds_meanwhile_is_seen(store, tmp_path):
    ours, theirs = (Ingester(Store(), ImportOptions()) for _ in range(2))
    for number in range(4):
        first, second = (ours, theirs) if number % 2 else (theirs, ours)
        for ingester, crf in ((first, "8"), (second, "20")):
            file = videos.distinct(tmp_path / f"{number}-{crf}.mp4", number, options={"crf": crf})
            ingester.ingest(ImportBatch("nets", [ImportRecord(file.name, file)]))
    places = [(clip.group, clip.fold) for clip in store.clips()]
    assert places[::2] == places[1::2]
    assert len({fold for _, fold in places}) == 4


def test_two_imports_at_once_keep_copies_in_one_fold(store, data_dir, tmp_path):
    shutil.unpack_archive(data_dir / "failing/two-importers.zip", tmp_path)
    with ThreadPoolExecutor() as pool:
        summaries = list(pool.map(lambda name: take(Store(), tmp_path / name), "AB"))
    assert [summary.new_clips for summary in summaries] == [50, 50]
    pairs = find_duplicates(store)
    assert (len(pairs), sum(pair.leaks for pair in pairs)) == (50, 0)


def test_every_kind_of_video_in_a_folder_is_read_and_the_rest_is_named(store, tmp_path):
    kinds = {
        "a.MXF": {"codec": "mpeg2video", "format": "mxf"},
        "b.vob": {"codec": "mpeg2video"},
        "c.m2t": {"codec": "mpeg2video", "format": "mpegts"},
        "d.h264": {},
        "e.recording": {"format": "matroska"},
        "f": {"format": "mp4"},
    }
    folder = tmp_path / "in/pull"
    for seed, (name, options) in enumerate(kinds.items()):
        videos.distinct(folder / name, seed, **options)
    videos.encode(folder / "g.dv", videos.scene(3, 720, 576), codec="dvvideo")
    shutil.copy(folder / "f", folder / "h.mp4.part")
    (folder / "lost.mp4").symlink_to("nowhere")
    for name in ("a note.txt", "i.braw", ".DS_Store"):
        (folder / name).write_text("Not for FFmpeg.")
    rest = "cannot be read as video: pull/h.mp4.part, pull/i.braw, pull/lost.mp4, pull/a note.txt."
    [note] = take(store, folder.parent).notes
    assert shots(store) == dict.fromkeys([*kinds, "g.dv"], "pull")
    assert note.endswith(rest)
    assert len(load_folder(folder.parent, notes := [])) == 7
    assert notes == [note]


def test_reports_name_every_clip_that_they_skip(store, tmp_path):
    clips = add_clips(store, tmp_path / "in", 3)
    for clip in clips[:2]:
        store.remove(clip)
    assert "that you removed: 0.mp4, 1.mp4." in take(store, tmp_path / "in").notes[0]
    (tmp_path / "in/metadata.csv").write_text("file,label\n2.mp4,pull\nabsent.mp4,pull\n")
    assert take(store, tmp_path / "in").notes[0].endswith("metadata: 0.mp4, 1.mp4.")


def test_a_shot_is_added_redefined_renamed_and_removed(store, capsys):
    for words, said in (
        (["add-shot", "Paddle", "Soft."], "Added paddle."),
        (["add-shot", "paddle", "Fine."], "Redefined paddle."),
        (["rename-shot", "paddle", "Lap Sweep"], "Renamed paddle to lap_sweep."),
        (["remove-shot", "lap sweep"], "Removed lap_sweep."),
    ):
        assert (main(["dataset", *words]), capsys.readouterr().out.splitlines()[0]) == (0, said)
    assert store.vocabulary().own == ()
    assert main(["dataset", "remove-shot", "pull"]) == 1


def test_removing_a_clip_says_where_a_copy_stays(store, tmp_path, capsys):
    add_clips(store, tmp_path / "in", 1)
    store.set_setting(TEAM_SERVER, "the club's server")
    assert main(["dataset", "remove", "0.mp4"]) == 0
    assert "the club's server" in capsys.readouterr().out.splitlines()[1]


def test_stats_and_history(full_store, capsys):
    assert main(["dataset", "stats", "--json"]) == 0
    stats = json.loads(capsys.readouterr().out)
    assert stats["shots"]["paddle"] == {"clips": 1, "groups": 1, "by_fold": [1, 0, 0, 0, 0]}
    assert (stats["states"]["disputed"], stats["states"]["unlabelled"]) == (1, 2)
    assert main(["dataset", "history", "2.mp4"]) == 0
    assert capsys.readouterr().out.endswith("a (person): withdrawn\n")
