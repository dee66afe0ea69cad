"""What an export gives away, and what importing it brings back."""

import json
import shutil

import av
import pytest

from cricshot.cli.main import main
from cricshot.dataset.examples import load_folder
from cricshot.dataset.export import export
from cricshot.dataset.feedback import suggest
from cricshot.dataset.labels import Annotation, Label, now
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from cricshot.files import content_id
from tests import videos
from tests.stores import add_clips, everything, take, vote

NAMES = ("Asha", "Bilal", "Chepauk", "Devika", "Eden")
TASK = "label-studio/20260101T100000.000000"


@pytest.fixture
def club(store, tmp_path):
    """A store with a name in every place that can hold one."""
    for seed, name in enumerate(("pull/Eden/Asha 1", "hook/Eden/Asha 2", "pull/Bilal", "Asha 3")):
        videos.distinct(tmp_path / f"Chepauk/{name}.mp4", seed, sound_s=0.4)
    take(store, tmp_path / "Chepauk")
    first, second, third, fourth = (clip.id for clip in store.clips())
    at = now()  # A coarse clock gives two people one instant.
    alike = [vote(who, "flick").model_copy(update={"at": at}) for who in ("Asha", "Bilal")]
    store.add_labels(first, [*alike, vote("Asha", "hook"), vote("Devika", "hook")])
    twice = [
        Label(
            voter=f"{TASK}/{task}/1",
            annotator="annotator 1 of Eden",
            annotation=Annotation(shot=shot),
        )
        for task, shot in ((1, "pull"), (2, "hook"))
    ]
    store.add_labels(second, twice)
    ruling = vote("Devika", "sweep", "ruling").model_copy(update={"voter": "ruling/Devika"})
    store.add_labels(third, [vote("named/Asha", "flick"), ruling])
    store.add_labels(fourth, [vote("Asha's model", "hook", "model")])
    return store


def rows_of(folder):
    return list(map(json.loads, (folder / "metadata.jsonl").read_text().splitlines()))


def write_rows(folder, rows):
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def outline(store):
    """All that the store knows, but for names."""
    groups = [clip.group for clip in store.clips()]
    return [
        (
            (clip.id, clip.fold, groups.index(clip.group)),
            (found.state, found.annotation, len(found.votes)),
            [(label.at, label.kind, label.annotation) for label in store.history(clip.id)],
        )
        for clip, found in store.consensuses().items()
    ]


def test_an_export_holds_no_name_and_no_sound(club, tmp_path):
    assert main(["dataset", "export", str(tmp_path / "out")]) == 0
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    told = b"".join(bytes(path.relative_to(tmp_path)) + path.read_bytes() for path in files)
    assert [name for name in NAMES if name.encode() in told] == []
    for row in rows_of(tmp_path / "out"):
        assert row["file_name"].startswith(f"videos/{row['original_sha256'][:2]}/")
        with av.open(tmp_path / "out" / row["file_name"]) as container:
            assert [stream.type for stream in container.streams] == ["video"]
    export(club, tmp_path / "again")
    assert rows_of(tmp_path / "again") == rows_of(tmp_path / "out")


def test_only_a_backup_says_where_a_clip_was_filmed(store, data_dir, tmp_path):
    take(store, located := data_dir / "failing/located.mp4")
    assert main(["dataset", "export", str(tmp_path / "out")]) == 0
    [stripped] = tmp_path.glob("out/videos/**/*.mp4")
    with av.open(located) as before, av.open(stripped) as after:
        assert ("location" in before.metadata, "location" in after.metadata) == (True, False)
    assert main(["dataset", "export", str(tmp_path / "backup"), "--originals"]) == 0
    assert [*map(content_id, tmp_path.glob("backup/videos/*/*"))] == [content_id(located)]


def test_an_exported_clip_is_scored_under_the_id_that_a_model_remembers(club, tmp_path):
    export(club, tmp_path / "out")
    examples = load_folder(tmp_path / "out", [])
    assert examples
    assert {example.id for example in examples} <= {clip.id for clip in club.clips()}


def test_two_stores_give_one_name_different_pseudonyms(club, tmp_path):
    take(other := Store(tmp_path / "other"), tmp_path / "Chepauk")
    export(club, tmp_path / "a")
    export(other, tmp_path / "b")
    assert rows_of(tmp_path / "a")[0]["source"] != rows_of(tmp_path / "b")[0]["source"]


@pytest.mark.parametrize("order", [("stripped", "backup"), ("backup", "stripped")])
def test_both_exports_import_anywhere_and_no_vote_counts_twice(club, tmp_path, order):
    export(club, tmp_path / "stripped")
    export(club, tmp_path / "backup", originals=True)
    before, other = everything(club), Store(tmp_path / "other")
    for name in order * 2:
        for store in (other, club):
            summary = take(store, tmp_path / name)
            assert (summary.problems, summary.notes) == ([], [])
        assert outline(other) == outline(club)
    assert everything(club) == before
    assert everything(other)[1] == before[1]


def test_work_goes_to_and_fro_between_two_stores(club, tmp_path):
    export(club, tmp_path / "1")
    take(other := Store(tmp_path / "other"), tmp_path / "1")
    clip = club.clips()[0]
    for turn, (giver, taker, who) in enumerate([(other, club, "Coach"), (club, other, "Asha")] * 2):
        giver.add_labels(clip.id, [vote(who, ["sweep", "pull", "scoop", "lofted"][turn])])
        # A new clip of a match that both have, each under its own name.
        group = next(c.group for c in giver.clips() if not c.group.startswith("alone-"))
        add_clips(giver, tmp_path / f"new {turn}", 1, first=10 + turn, group=group)
        export(giver, tmp_path / f"turn {turn}")
        summary = take(taker, tmp_path / f"turn {turn}")
        assert (summary.new_clips, summary.new_labels.total()) == (1, 1)
        assert outline(other) == outline(club)


def test_each_model_of_one_voice_keeps_its_own_name(store, tmp_path):
    [clip], other = add_clips(store, tmp_path / "in", 1), Store(tmp_path / "other")
    for model, shot in (("first", "pull"), ("second", "hook")):
        guess = vote(model, shot, "model").model_copy(update={"voter": "model"})
        store.add_labels(clip.id, [guess])
        export(store, tmp_path / model)
        take(other, tmp_path / model)
    assert len({label.annotator for label in other.history(clip.id)}) == 2


def test_an_original_takes_its_stripped_copys_place(club, tmp_path):
    export(club, tmp_path / "out")
    take(other := Store(tmp_path / "other"), tmp_path / "out")
    summary = take(other, tmp_path / "Chepauk")
    assert (summary.new_clips, summary.new_labels, summary.notes) == (0, {}, [])
    assert outline(other) == outline(club)
    assert everything(other)[1] == everything(club)[1]
    assert other.find("Asha 1.mp4").group == "Eden"


def test_a_list_of_exported_videos_labels_their_clips(club, tmp_path):
    export(club, tmp_path / "out")
    name = rows_of(tmp_path / "out")[0]["name"]
    (tmp_path / "out/mine.csv").write_text(f"file,label\n{name},sweep\n")
    summary = take(club, tmp_path / "out/mine.csv")
    assert (summary.new_clips, summary.new_labels) == (0, {"sweep": 1})


def test_a_false_id_labels_no_other_clip_and_hides_no_original(store, tmp_path):
    true, false = add_clips(store, tmp_path / "in", 2, label="pull")
    export(store, tmp_path / "out")
    before, (first, second) = everything(store), rows_of(tmp_path / "out")
    history = json.dumps([vote("a stranger", "hook").model_dump(mode="json")])
    forged = second | {"original_sha256": true.id, "history": history, "label": "hook"}
    for rows, cause in (
        ([first | {"file_name": second["file_name"]}], "not the video that was exported"),
        ([first | {"original_sha256": "../../outside"}], "not a SHA-256"),
        ([first, forged], "different videos claim"),
        ([forged], "which is another video"),
    ):
        write_rows(tmp_path / "out", rows)
        [problem] = take(store, tmp_path / "out").problems
        assert cause in problem
        assert everything(store) == before
    take(other := Store(tmp_path / "other"), tmp_path / "out")
    [problem] = take(other, tmp_path / "in" / true.name).problems
    assert "remove it and import this one" in problem
    other.remove(other.clip(true.id))
    assert take(other, tmp_path / "in" / true.name).new_clips == 1
    assert false.id not in other.clip_ids()


def test_a_clip_that_was_encoded_again_is_still_known(store, tmp_path):
    take(store, videos.encode(tmp_path / "a.wmv", videos.scene(), codec="wmv2"), label="pull")
    before = everything(store)
    export(store, tmp_path / "out")
    assert take(store, tmp_path / "out").problems == []
    assert everything(store) == before


def test_an_export_of_the_first_release_imports(store, tmp_path):
    video = videos.distinct(tmp_path / "a.mp4", 1)
    file = f"videos/{content_id(video)[:16]}.mp4"
    (tmp_path / "out/videos").mkdir(parents=True)
    shutil.copy(video, tmp_path / "out" / file)
    label = vote("named/a", "paddle", contact_s=0.2)
    row = {"file_name": file, "label": "paddle", "state": "settled", "name": "a.mp4", "fold": 3}
    row |= {"source": "nets", "group": "monday", "contact_s": 0.2}
    write_rows(tmp_path / "out", [row | {"history": f"[{label.model_dump_json()}]"}])
    (tmp_path / "out/own_shots.json").write_text('{"paddle": "Soft."}')
    assert take(store, tmp_path / "out").problems == []
    [clip] = store.clips()
    assert (clip.id, clip.name, clip.group, clip.fold) == (content_id(video), "a.mp4", "monday", 3)
    assert store.history(clip.id) == [label]


def test_renamed_and_removed_shots_travel(store, tmp_path):
    for name in ("paddle", "dab"):
        store.add_shot(name, "Soft.")
    [clip] = add_clips(store, tmp_path / "in", 1)
    store.add_labels(clip.id, [vote("a", "dab"), vote("a", "paddle")])
    export(store, tmp_path / "early")
    take(early := Store(tmp_path / "b"), tmp_path / "early")
    store.rename_shot("paddle", "lap")
    store.remove_shot("dab")
    before = everything(store)
    export(store, tmp_path / "late")
    take(late := Store(tmp_path / "c"), tmp_path / "late")
    assert (outline(late), vars(late.vocabulary())) == (outline(store), vars(store.vocabulary()))
    assert take(early, tmp_path / "late").new_labels == {}
    assert [shot.name for shot in early.vocabulary().own] == ["paddle", "dab"]
    take(store, tmp_path / "early")
    assert everything(store) == before


@pytest.mark.parametrize("options", [[], ["--originals"]])
def test_the_columns_are_on_the_players_clock(store, data_dir, tmp_path, options):
    take(store, data_dir / "failing/late-picture.mp4")
    store.add_labels(store.clips()[0].id, [vote("a", "pull", contact_s=0.95)])
    assert main(["dataset", "export", str(tmp_path / "out"), *options]) == 0
    [row] = rows_of(tmp_path / "out")
    with av.open(tmp_path / "out" / row["file_name"]) as container:
        assert (next(container.decode(video=0)).time, row["contact_s"]) == (2, 2.95)
    take(other := Store(tmp_path / "other"), tmp_path / "out")
    assert outline(other) == outline(store)


def test_an_export_names_what_it_cannot_hold(store, tmp_path):
    suggest(store, videos.distinct(tmp_path / "a.mp4", 9), "pull")
    assert export(store, tmp_path / "out", tell=(told := []).append) == 0
    assert str(store.clips()[0]) in told[0]
    assert export(store, tmp_path / "backup", originals=True) == 1
    [clip] = add_clips(store, tmp_path / "in", 1)
    store.path(clip).unlink()
    with pytest.raises(DataError, match=r"lost the file of 0\.mp4"):
        export(store, tmp_path / "none")
    assert not (tmp_path / "none").exists()
