"""CSV files and Label Studio exports."""

import json

import pytest

from cricshot.cli.main import main
from cricshot.dataset.label_studio import to_results
from cricshot.dataset.labels import Annotation
from cricshot.errors import DataError
from tests import videos
from tests.stores import shots, take

CLEAN = "file,label,contact_s,hand\nday 1/é.mp4,pull,0.2,left\nb.mp4,cover_drive,,\n"


@pytest.fixture
def imported(store, tmp_path):
    for seed, name in enumerate(("day 1/é.mp4", "b.mp4", "day 1/c.mp4", "day 2/c.mp4")):
        videos.distinct(tmp_path / "in" / name, seed)

    def run(content, name="list.csv", **options):
        path = tmp_path / "in" / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return take(store, path, **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.2", "0,2"),
        "Nets, by file\n,,,\n\n" + CLEAN + ",,,\n",
        CLEAN.replace("/", "\\").replace("é", "e\u0301").replace("b.mp4", "B"),
        CLEAN.replace("day 1/", "C:\\Users\\x\\day 1\\"),
        CLEAN.replace("0.2", "00:00.2").replace("left", "LHB").replace(",,", ",N/A,-"),
        'No., Shot ,File Name,Hand,Contact (s)\n1, Pull Shot ,"é.mp4",Left-handed,0.2 s\n'
        "2,COVER-DRIVE,b.mp4\n",
        CLEAN + CLEAN,
        CLEAN.replace("0.2", "2.0E-01"),
    ],
)
def test_a_list_as_people_save_it_reads_as_a_clean_one(imported, store, text):
    summary = imported(text)
    assert (summary.problems, summary.unknown) == ([], {})
    assert {clip.name: v.annotation for clip, v in store.consensuses().items()} == {
        "é.mp4": Annotation(shot="pull", hand="left", contact_s=0.2),
        "b.mp4": Annotation(shot="cover_drive"),
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c.mp4,pull,,", "could be any of 2 videos"),
        ("day 3/c.mp4,pull,,", "is not in"),
        (",pull,,", "names no file"),
        ("day 1/c.mp4,pull,0,2,left", "more cells than the header"),
        ("day 1/c.mp4,pull,soon,", "should be seconds"),
        ("day 1/c.mp4,pull,12,", "beyond the clip"),
        ("day 1/c.mp4,pull,,both", "right or left"),
    ],
)
def test_a_doubtful_row_is_named_and_left_out(imported, store, row, cause):
    [problem] = imported(f"{CLEAN}{row}\n").problems
    assert problem.startswith("line 4: ")
    assert cause in problem
    assert len(store.clips()) == 2


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN.encode("cp1252"), "a.csv", "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "a.csv", "CSV UTF-8"),
        ("b.mp4,pull\n", "a.csv", "needs a header line"),
        ("file,label,Label\nb.mp4,pull,hook\n", "a.csv", "Two columns"),
        ('file,label\nb.mp4,"pull\nc.mp4,hook\n', "a.csv", "cannot be read"),
        ("PK", "a.xlsx", "workbook"),
        ('[{"id": 1, "video": "b.mp4", "shot": "pull"}]', "a.json", "JSON-MIN"),
        ('[{"id": 1', "a.json", "not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_read_adds_nothing(imported, store, content, name, cause):
    with pytest.raises(DataError, match=cause):
        imported(content, name)
    assert store.clips() == []


@pytest.fixture
def late(tmp_path):
    """A clip whose first frame a player shows at 2 s."""
    (tmp_path / "in").mkdir(exist_ok=True)
    times = [2 + number / 25 for number in range(30)]
    return videos.encode(tmp_path / "in/late.mp4", videos.scene(30), times, sound_s=3)


def test_typed_times_are_the_players(imported, store, late, capsys):
    [problem] = imported("file,label,contact\nlate.mp4,pull,0.95\n").problems
    assert "line 2: late.mp4: a mark at 0.95 s lies before the picture starts" in problem
    for new_labels in (1, 0):
        summary = imported("file,label,start,contact\nlate.mp4,pull,0,0:02.95\n")
        assert (summary.problems, summary.new_labels.total()) == ([], new_labels)
    [consensus] = store.consensuses().values()
    assert consensus.annotation == Annotation(shot="pull", start_s=0, contact_s=0.95)
    assert main(["dataset", "history", "late.mp4"]) == 0
    assert '"contact_s":2.95' in capsys.readouterr().out


def test_another_label_studios_frames_are_the_players(imported, store, late):
    at, result = "2026-01-01T10:00:00Z", to_results(Annotation(shot="pull", contact_s=2.96), 25)
    task = {"id": 1, "created_at": at, "data": {"video": late.name, "fps": 25}}
    task["annotations"] = [{"completed_by": 1, "updated_at": at, "result": result}]
    assert imported(json.dumps([task]), "export.json").problems == []
    assert [consensus.annotation.contact_s for consensus in store.consensuses().values()] == [0.96]


def test_two_peoples_lists_of_one_name_are_two_opinions(imported, store, tmp_path):
    for _ in range(2):
        for day, shot in (("day 1", "pull"), ("day 2", "hook")):
            imported(f"file,label\n../b.mp4,{shot}\n", f"{day}/labels.csv")
    assert (shots(store), len(store.history(store.clips()[0].id))) == ({"b.mp4": "disputed"}, 2)


def test_named_annotators_each_have_a_vote(imported, store):
    for name, shot in (("a", "pull"), ("b", "pull"), ("c", "hook")):
        imported(f"file,label,annotator\nb.mp4,{shot},{name}\n")
    assert shots(store) == {"b.mp4": "pull"}


def test_one_label_for_a_list_keeps_its_marks(imported, store):
    imported("file,contact\nb.mp4,0.2\n", label="pull")
    assert [v.annotation for v in store.consensuses().values()] == [
        Annotation(shot="pull", contact_s=0.2)
    ]


def test_a_namesake_in_another_shots_folder_is_not_taken(imported, store, tmp_path):
    videos.distinct(tmp_path / "pull/7.mp4", 7)
    assert imported("file,label\nhook/7.mp4,hook\n", clips=tmp_path / "pull").problems


def test_a_lists_folds_are_kept_but_never_split_a_group(imported, store):
    summary = imported("file,match,fold\nb.mp4,final,3\né.mp4,final,1.0\n")
    assert [clip.fold for clip in store.clips()] == [3, 3]
    assert any("final stays in fold 3" in note for note in summary.notes)


@pytest.fixture
def sample(data_dir, tmp_path):
    """A real export, with a clip of its own for each task."""
    tasks = json.loads((data_dir.parent / "label-studio/export-sample.json").read_bytes())
    for task in tasks:
        if "fps" in task["data"]:
            task["data"]["video"] = f"/data/local-files/?d=clips/task%20{task['id']}.mp4"
    for name, seed in {"up0": 1, "x": 2, **{f"task {n}": n for n in range(8, 15)}}.items():
        videos.distinct(tmp_path / f"in/{name}.mp4", seed + 10, count=82)
    return tasks


def test_a_real_export(imported, store, sample):
    [left_out] = imported(json.dumps(sample), "export.json").unknown.values()
    assert left_out == [f"task {number}: task {number}.mp4" for number in (8, 10, 13)]
    summary = imported(json.dumps(sample), "export.json", renames={"drive": "cover drive"})
    assert shots(store) == {
        "up0.mp4": "pull",
        "x.mp4": "unlabelled",
        "task 8.mp4": "cover_drive",
        "task 9.mp4": "unlabelled",
        "task 10.mp4": "disputed",
        "task 11.mp4": "square_cut",
        "task 12.mp4": "pull",
        "task 13.mp4": "cover_drive",
        "task 14.mp4": "square_cut",
    }
    annotations = {
        clip.name: consensus.annotation for clip, consensus in store.consensuses().items()
    }
    assert annotations["task 12.mp4"] == Annotation(
        shot="pull", start_s=0.36, contact_s=1.56, end_s=3.16
    )
    assert annotations["up0.mp4"] == Annotation(shot="pull")
    assert "no fps" in summary.notes[0]


def test_an_answer_of_another_kind_is_not_taken_for_a_skip(imported, sample):
    [task] = [task for task in sample if task["id"] == 11]
    task["annotations"][0]["result"][0]["value"] = {"taxonomy": [["pull"]]}
    assert "chooses no shot" in imported(json.dumps([task]), "export.json").problems[0]


def test_a_mark_of_another_name_is_pointed_out(imported, sample):
    text = json.dumps([task for task in sample if task["id"] == 12]).replace("contact", "impact")
    assert "'impact'" in imported(text, "export.json").notes[0]


def test_an_older_export_does_not_undo_a_newer_one(imported, store, sample):
    [task] = [task for task in sample if task["id"] == 11]
    older = json.dumps([task])
    task["annotations"][0]["updated_at"] = "2027-01-01T00:00:00Z"
    task["annotations"][0]["result"][0]["value"]["choices"] = ["hook"]
    for text in (json.dumps([task]), older):
        imported(text, "export.json")
    assert shots(store) == {"task 11.mp4": "hook"}
