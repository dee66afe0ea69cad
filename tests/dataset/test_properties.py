"""The importers read what was written, refuse the rest by name, and take an export back whole."""

import csv
import json
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cricshot.dataset.export import export
from cricshot.dataset.label_studio import to_results
from cricshot.dataset.labels import Annotation, Label
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from cricshot.shots import SHOTS, TECHNIQUE_FAULTS
from cricshot.wording import printable
from tests import videos
from tests.stores import everything, take
from tests.texts import file_names, seeded, texts

FPS, AT, HUGE = 25, "2026-01-01T10:00:00Z", 10**400
SHOT_NAMES = st.sampled_from([shot.name for shot in SHOTS])
MARKS = st.none() | st.integers(0, 3).map(lambda frame: frame / FPS)
READINGS = st.builds(
    Annotation,
    shot=SHOT_NAMES,
    hand=st.sampled_from([None, "right", "left"]),
    contact_s=MARKS,
    faults=st.sets(st.sampled_from(TECHNIQUE_FAULTS)).map(sorted),
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts() | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts(1), inner, max_size=2),
    max_leaves=3,
) | st.sampled_from([HUGE, -1, "a.mp4", "x" * 300 + ".mp4", "0001-01-01T00:00:00+23:00"])


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """Gives a new store, and a folder with a different video under each of the names."""
    made = tmp_path_factory.mktemp("clips")
    clips = [videos.distinct(made / f"{seed}.mp4", seed, count=4, fps=FPS) for seed in range(2)]

    @contextmanager
    def new(*names):
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, "in")
            for clip, name in zip(clips, names, strict=False):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(clip, folder / name)
            yield Store(Path(scratch, "store")), folder

    return new


def only(store):
    [(clip, consensus)] = store.consensuses().items()
    return clip, consensus.annotation


def spellings(shot):
    return st.sampled_from([shot, shot.upper(), shot.replace("_", " ").title() + " Shot"])


@seeded(12)
@given(shot=SHOT_NAMES, match=file_names(), name=file_names(), data=st.data())
def test_a_folder_gives_its_shot_and_its_match(bench, shot, match, name, data):
    above = data.draw(st.permutations([data.draw(spellings(shot)), f"{match}1"]))
    with bench(Path(*above, f"{name}.mp4")) as (store, folder):
        # With one match alone, its folder would be taken for an archive's wrapping.
        (folder / "unlabelled").mkdir()
        (folder / "unlabelled/other.mp4").touch()
        take(store, folder)
        clip, annotation = only(store)
    assert (clip.name, clip.group) == (printable(f"{name}.mp4"), printable(f"{match}1"))
    assert annotation.shot == shot


@seeded(30)
@given(
    name=file_names().filter(lambda name: "\udce9" not in name),
    annotation=READINGS,
    remark=texts(),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    data=st.data(),
)
def test_a_csv_file_is_read_as_written(
    bench, name, annotation, remark, delimiter, ending, encoding, data
):
    row = {"file": f"{name}.mp4", "Shot": data.draw(spellings(annotation.shot)), "remark": remark}
    row |= {
        "hand": annotation.hand,
        "contact": annotation.contact_s,
        "faults": ";".join(annotation.faults),
    }
    with bench(f"{name}.mp4") as (store, folder):
        with (folder / "list.csv").open("w", encoding=encoding, newline="") as file:
            columns = data.draw(st.permutations(list(row)))
            writer = csv.DictWriter(file, columns, delimiter=delimiter, lineterminator=ending)
            writer.writeheader()
            writer.writerow(row)
        assert take(store, folder / "list.csv").problems == []
        assert only(store)[1] == annotation


def task_of(address, annotation):
    annotation = {"completed_by": 1, "updated_at": AT, "result": to_results(annotation, FPS)}
    data = {"video": address, "fps": FPS}
    return {"id": 1, "created_at": AT, "overlap": 1, "data": data, "annotations": [annotation]}


@seeded(20)
@given(
    name=file_names().filter(lambda name: "\udce9" not in name),
    annotation=READINGS,
    start=st.sampled_from(["/data/local-files/?d=clips/", "/data/upload/3/0a1b2c3d-", "s3://b/"]),
)
def test_a_label_studio_export_is_read_as_written(bench, name, annotation, start):
    with bench(f"{name}.mp4") as (store, folder):
        tasks = [task_of(start + quote(f"{name}.mp4"), annotation)]
        (folder / "tasks.json").write_text(json.dumps(tasks))
        assert take(store, folder / "tasks.json").problems == []
        assert only(store)[1] == annotation


@seeded(12)
@given(
    names=st.lists(file_names(), min_size=1, max_size=2, unique=True),
    source=texts(),
    group=st.none() | texts(),
    own=st.tuples(texts(), texts()),
    votes=st.lists(st.tuples(texts(), READINGS), max_size=3),
)
def test_an_export_imports_again_whole(bench, names, source, group, own, votes):
    with bench(*(f"{name}.mp4" for name in names)) as (store, folder):
        take(store, folder, source=source, group=group, unlabelled=True)
        labels = [
            Label(voter=who, annotator=who, annotation=annotation) for who, annotation in votes
        ]
        with suppress(DataError):
            ours = Annotation(shot=store.add_shot(*own))
            labels.append(Label(voter="coach", annotator="coach", annotation=ours))
        store.add_labels(store.clips()[0].id, labels)
        export(store, folder / "out", originals=True)
        again = Store(folder / "again")
        assert take(again, folder / "out").problems == []
        assert everything(again) == everything(store)
        export(store, folder / "stripped")
        summary = take(store, folder / "stripped")
        assert (summary.problems, summary.notes) == ([], [])
        assert everything(store) == everything(again)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def changed(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], new)
    return copy


_READING = Annotation(shot="pull", hand="left", contact_s=0.04)
_LABEL = Label(voter="a", annotator="a", annotation=_READING, at=AT).model_dump(mode="json")
_ROW = {"file_name": "a.mp4", "label": "pull", "name": "a", "source": "b", "group": "c", "fold": 1}
DOCUMENTS = {
    "tasks.json": task_of("a.mp4", _READING),
    "plain.jsonl": _ROW | _READING.model_dump(mode="json") | {"annotator": "d"},
    "exported.jsonl": _ROW | {"history": [_LABEL]},
    "list.csv": _ROW | _READING.model_dump(mode="json") | {"annotator": "d"},
}


def write_document(path, document):
    if path.suffix == ".csv" and isinstance(document, dict):
        with path.open("w", encoding="utf-8", errors="surrogatepass", newline="") as file:
            csv.writer(file).writerows([document, document.values()])
        return
    if isinstance(document, dict) and "history" in document:
        document = document | {"history": json.dumps(document["history"])}
    path.write_text(json.dumps(document))


def check_taken_or_named(bench, name, place, new):
    with bench("a.mp4") as (store, folder):
        write_document(folder / name, changed(DOCUMENTS[name], place, new))
        with suppress(DataError):
            summary = take(store, folder / name)
            assert summary.new_clips or summary.problems or summary.unknown
        assert export(store, folder / "out") == len(store.clips())


@pytest.mark.parametrize("name", DOCUMENTS)
@seeded(20)
@given(new=ANY_JSON, data=st.data())
def test_a_list_with_anything_in_any_place_is_taken_or_named(bench, name, new, data):
    place = data.draw(st.sampled_from(list(places(DOCUMENTS[name]))))
    check_taken_or_named(bench, name, place, new)


@pytest.mark.parametrize(
    ("name", "place", "new"),
    [
        ("tasks.json", ("created_at",), "0001-01-01T00:00:00+23:00"),
        ("tasks.json", ("overlap",), 2**63),
        ("tasks.json", ("data", "fps"), 1e-320),
        ("tasks.json", ("data", "fps"), HUGE),
        ("tasks.json", ("annotations", 0, "result", 2, "value", "ranges", 0, "end"), HUGE),
        ("exported.jsonl", ("history", 0, "quorum"), 2**63),
        ("list.csv", ("start_s",), HUGE),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_number_out_of_all_range_is_taken_or_named(bench, name, place, new):
    check_taken_or_named(bench, name, place, new)
