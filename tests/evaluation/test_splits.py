import shutil
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from cricshot.dataset.examples import Example, ExampleSet, examples_id, load_example_set
from cricshot.errors import DataError
from cricshot.evaluation.cross_validation import inner_splits, splits
from tests import videos
from tests.sport import move, write_sport

CRICSHOT10 = (188, 192, 181, 181, 182, 198, 179, 200, 193, 194)


@pytest.fixture(scope="module")
def public(data_dir):
    return load_example_set(data_dir)


def groups(examples):
    return {example.group for example in examples}


def paths(examples):
    return {example.path for example in examples}


def test_grouped_folds_score_each_clip_once_and_share_no_match(public):
    folds = splits(public, "grouped")
    assert Counter(e for fold in folds for e in fold.test) == Counter(public.scored)
    assert (len(public.scored), len(public.labels)) == (532, 9)
    for fold in folds:
        assert not groups(fold.test) & groups([*fold.training, *fold.validation])
        assert not groups(fold.training) & groups(fold.validation)
        assert 50 <= len(fold.validation) <= 70
        assert all(example.in_benchmark for example in fold.validation)


def test_random_folds_share_matches_but_no_clip(public):
    for fold in splits(public, "random"):
        assert groups(fold.test) & groups(fold.training)
        assert not paths(fold.test) & paths([*fold.training, *fold.validation])


@pytest.mark.parametrize("kind", ["grouped", "random", "baseline-study"])
def test_tuning_never_sees_the_clips_that_are_scored(public, kind):
    for outer in splits(public, kind):
        for inner in inner_splits(outer, kind):
            assert inner.validation
            assert not paths(outer.test) & paths([*inner.training, *inner.validation])
            assert not paths(inner.training) & paths(inner.validation)


def test_the_studys_protocol_gives_the_studys_sizes():
    examples = [
        Example(Path(f"{label}/{i}.avi"), "CricShot10", 0, f"{label}-{i}", str(label))
        for label, count in enumerate(CRICSHOT10)
        for i in range(count)
    ]
    [split] = splits(
        ExampleSet(Path("CricShot10"), tuple("0123456789"), examples), "baseline-study"
    )
    assert [len(part) for part in (split.training, split.validation, split.test)] == [
        1320,
        284,
        284,
    ]
    assert {*Counter(example.label for example in split.test).values()} <= {27, 28, 29, 30}


def test_another_sports_labels_stay_its_own(sport):
    clips = load_example_set(sport)
    assert (clips.folder.name, clips.labels, clips.notes) == ("hoops", ("hook", "lay up"), ())
    assert groups(clips.scored) == {f"game {number}" for number in range(10)}


@pytest.mark.parametrize("layout", ["{shot}/{match}", "{match}/{shot}", "train/{shot}/{match}"])
def test_a_shot_of_ones_own_is_a_label_in_any_layout(tmp_path, layout):
    for number, (shot, match) in enumerate(product(("Cover", "pull", "paddle"), "abcde")):
        folder = tmp_path / layout.format(shot=shot, match=f"match {match}")
        folder.mkdir(parents=True)
        videos.encode(folder / "1.mp4", move(0, number, count=2))
    clips = load_example_set(tmp_path)
    assert (clips.labels, len(groups(clips.scored))) == (("cover_drive", "paddle", "pull"), 5)


def test_labels_that_only_look_alike_stay_apart_in_a_folder_of_any_name(tmp_path):
    clips = load_example_set(
        write_sport(tmp_path / "singles", {"jump": 0, "jump_shot": 255}, games=5)
    )
    assert clips.labels == ("jump", "jump_shot")
    assert all(example.in_benchmark for example in clips.scored)


def test_the_clips_id_changes_with_all_that_a_split_depends_on():
    a, b = (Example(Path(__file__), "nets", 0, "one", label) for label in ("hook", "pull"))
    lists = ([a, b], [b, a], [a, replace(b, group="two")], [a, replace(b, source="singles")])
    assert len({examples_id(examples) for examples in lists}) == 4


def test_cricshot10s_folders_get_our_names_and_copies_stay_together(tmp_path):
    for number, name in enumerate(("cover", "Defense", "late_cut")):
        folder = tmp_path / "CricShot10" / name
        folder.mkdir(parents=True)
        for i in range(2 if name == "late_cut" else 6):
            videos.encode(folder / f"{i}.mp4", move(255, 10 * number + i, count=10))
    shutil.copy(tmp_path / "CricShot10/cover/3.mp4", tmp_path / "CricShot10/cover/3 copy.mp4")
    clips = load_example_set(tmp_path)
    assert clips.labels == ("cover_drive", "defensive")
    assert "late_cut" in clips.notes[0]
    assert "which match 13 clips" in clips.notes[1]
    copies = [e for e in clips.scored if e.label == "cover_drive" and e.path.name.startswith("3")]
    assert (len(copies), len(groups(copies)), len(groups(clips.scored))) == (2, 1, 12)


def test_a_folder_that_cannot_be_split_is_named(tmp_path):
    root = write_sport(tmp_path / "few", games=4)
    with pytest.raises(DataError, match="two labels with at least 5 clips"):
        load_example_set(root)
    for number, folder in enumerate(root.glob("*/game 0")):
        videos.encode(folder / "2.mp4", move(9, 50 + number))
    with pytest.raises(DataError, match="five matches or sessions, and there are 4"):
        load_example_set(root)
    (root / "hook/game 1/notes.mp4").write_text("not a video")
    with pytest.raises(DataError, match=r"(?s)Mend or remove 1 video.*notes\.mp4"):
        load_example_set(root)
