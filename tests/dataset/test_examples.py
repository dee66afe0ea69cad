import re
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import pytest

from cricshot.dataset.examples import (
    Example,
    Marks,
    load_corpus,
    load_example_set,
    load_folder,
    load_wild,
    read_marks,
    shots_to_learn,
)
from cricshot.dataset.folds import deal_folds
from cricshot.errors import DataError
from cricshot.shots import SHOTS


def test_the_benchmark_is_the_532_clips_that_their_sources_labelled(corpus):
    assert sum(example.in_benchmark for example in corpus.values()) == 532


def test_no_match_lies_in_two_folds(corpus):
    folds = defaultdict(set)
    for example in corpus.values():
        folds[example.group].add(example.fold)
    assert {len(found) for found in folds.values()} == {1}


def test_a_regrouped_clip_lies_with_the_clip_that_its_reason_names(corpus):
    moves = read_marks("groups")
    assert len(moves) == 22
    for row in moves:
        [other] = re.findall(r"\b[0-9a-f]{10}\b", row["why"])
        places = {(corpus[name].group, corpus[name].fold) for name in (row["clip"], other)}
        assert places == {(row["group"], int(row["fold"]))}


def test_each_net_session_is_one_group(corpus):
    nets = {Path(row["clip"]).stem for row in read_marks("wild") if row["set"] == "nets"}
    assert sorted(Counter(corpus[name].group for name in nets).values()) == [1, 1, 5, 6, 6, 6, 24]


def test_a_wild_clip_with_a_twin_is_not_trained_on(corpus, data_dir):
    twins = {Path(row["clip"]).stem: row["twin"] for row in read_marks("wild") if row["twin"]}
    assert [corpus[twin].source for twin in twins.values()] == ["sensei"] * 7
    assert not twins.keys() & {example.id for example in load_wild(data_dir)}


def test_our_marks_name_real_clips_and_real_shots(corpus):
    assert {row["clip"] for row in read_marks("boxes")} <= set(corpus)
    assert {example.label for example in corpus.values()} <= {None, *(s.name for s in SHOTS)}
    marks = [e.marks for e in corpus.values() if e.marks and e.marks.contact is not None]
    assert len(marks) > 1000
    assert all(mark.first <= mark.contact <= mark.last for mark in marks)


def test_the_shipped_model_knows_every_shot_and_is_sure_of_those_with_ten_clips(corpus, pipeline):
    proven = tuple(filter(pipeline.config.is_proven, pipeline.labels))
    assert proven == shots_to_learn(list(corpus.values()))
    assert (len(pipeline.labels), len(proven)) == (16, 11)


HEADER = "file,label,source,group,fold\n"


def folder_with(tmp_path, text):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "clips.csv").write_text(text, encoding="utf-8", newline="")
    (tmp_path / "deliveries.csv").write_text("file,group,fold\n")
    (tmp_path / "other.csv").write_text("file,repo\n")
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{HEADER}a.mp4,cover_drive,nets,monday,2\r\n,,,,\r\n",
        f"{HEADER.upper().replace(',', ', ')}a.mp4 , Cover Drive, nets, monday , 2\n\n",
        f"Our clips\n{HEADER}a.mp4,cover_drive,nets,monday,2".replace(",", ";"),
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, text):
    [example] = load_corpus(folder_with(tmp_path, text))
    assert (example.label, example.group, example.fold) == ("cover_drive", "monday", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}b.mp4,pull,nets,monday,2", r"b\.mp4 is listed but is not in"),
        (f"{HEADER}a.mp4,pull,nets,monday,5", "folds run from 0 to 4"),
        (f"{HEADER}a.mp4,pull,nets,monday,2\na.mp4,pull,nets,monday,3", "listed twice"),
        (HEADER.replace("file", "clip"), "lacks the column 'file'"),
    ],
)
def test_a_wrong_list_is_named(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        load_corpus(folder_with(tmp_path, text))


def test_a_shot_is_not_learnt_from_clips_without_a_marked_contact(tmp_path):
    marked = Example(tmp_path, "nets", 0, "monday", "pull", Marks(5, 0, 9, "right"))
    unmarked = Example(tmp_path, "nets", 0, "monday", "late_cut")
    assert shots_to_learn([marked, unmarked] * 10) == ("pull",)


def test_a_name_of_ones_own_is_one_name_however_it_is_typed(tmp_path):
    [example] = load_corpus(folder_with(tmp_path, f"{HEADER}a.mp4,Pa\u0301del,Nets.,monday,2"))
    assert (example.label, example.source) == ("p\u00e1del", "nets")


def test_a_fault_is_read_in_any_spelling_or_named(tmp_path):
    listed = HEADER.replace("\n", ",fault\na.mp4,pull,nets,monday,2,")
    assert load_corpus(folder_with(tmp_path, f"{listed}Low Elbow"))[0].fault == "low_elbow"
    with pytest.raises(DataError, match="has the fault 'elbow'"):
        load_corpus(folder_with(tmp_path, f"{listed}elbow"))


def test_a_regrouped_clip_follows_its_group_to_a_folders_own_fold(tmp_path):
    (tmp_path / "9a6247c22b.mp4").touch()
    rows = "a.mp4,cut,nets,commentary-34,3\n9a6247c22b.mp4,cut,nets,commentary-54,0"
    examples = load_corpus(folder_with(tmp_path, HEADER + rows))
    assert [(e.group, e.fold) for e in examples] == [("commentary-34", 3)] * 2


def test_the_public_clips_keep_the_id_that_results_are_recorded_under(data_dir):
    assert load_example_set(data_dir).id == "8086a096be5b"


def test_a_folders_list_gives_its_clips_their_marks(tmp_path):
    for name in ("a.mp4", "b.mp4"):
        (tmp_path / name).write_bytes(name.encode())
    rows = "file,label,contact_s,hand,fold\na.mp4,pull,0.4,left,3\nb.mp4,hook,,,\n"
    (tmp_path / "metadata.csv").write_text(rows)
    marked, bare = load_folder(tmp_path, [])
    assert (marked.marks.contacts_s([0, 1]), marked.marks.hand, marked.fold) == ([0.4], "left", 3)
    assert (marked.has_stroke, bare.has_stroke, bare.marks) == (True, False, None)


def test_folds_are_dealt_evenly_in_whole_groups():
    groups = ["final"] * 4 + [f"alone-{number}" for number in range(16)]
    shots = ["pull", "hook"] * 10
    folds = deal_folds(groups, shots)
    assert len({*folds[:4]}) == 1
    assert Counter(zip(folds, shots, strict=True)) == dict.fromkeys(product(range(5), {*shots}), 2)
