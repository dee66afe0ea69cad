import shutil
import stat
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from cricshot.dataset.export import export
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from tests import videos
from tests.stores import add_clips, everything, shots, take


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return [videos.distinct(folder / f"{seed}.mp4", seed).read_bytes() for seed in range(2)]


def write_zip(path, members):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def member(name, **fields):
    info = ZipInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info


def test_a_zip_adds_nothing_twice_and_corrects_itself(store, clips, tmp_path):
    path = write_zip(tmp_path / "nets.zip", {"pull/a.mp4": clips[0], "lofted/b.mp4": clips[1]})
    assert take(store, path).problems == []
    before = everything(store)
    take(store, path)
    assert everything(store) == before
    take(store, write_zip(path, {"Nets/hook/a.mp4": clips[0], "Nets/lofted/b.mp4": clips[1]}))
    assert shots(store) == {"a.mp4": "hook", "b.mp4": "lofted"}
    assert {clip.source for clip in store.clips()} == {"nets"}


@pytest.mark.parametrize(
    ("system", "name", "junk"),
    [
        (3, "Nets/cover/José.mp4".encode(), ["__MACOSX/Nets/cover/._a.mp4", "Nets/.DS_Store"]),
        (0, "cover\\José.mp4".encode("cp850"), ["cover\\"]),
    ],
    ids=["macOS", "Windows"],
)
def test_names_are_read_as_each_system_writes_them(store, clips, tmp_path, system, name, junk):
    # Python would flag a name that is not ASCII as UTF-8, which neither of these does.
    blank = "x" * len(name)
    members = {member(blank, create_system=system): clips[0], **dict.fromkeys(junk, b"")}
    path = write_zip(tmp_path / "a.zip", members)
    path.write_bytes(path.read_bytes().replace(blank.encode(), name))
    summary = take(store, path)
    assert (summary.problems, summary.notes) == ([], [])
    assert shots(store) == {"José.mp4": "cover_drive"}


def test_unsafe_and_damaged_members_are_named_and_left_out(store, clips, tmp_path):
    unsafe = ["../up.mp4", "pull\\..\\..\\up.mp4", f"{tmp_path}/up.mp4", "C:/up.mp4"]
    link = member("pull/link.mp4", create_system=3, external_attr=stat.S_IFLNK << 16)
    members = {"pull/a.mp4": clips[0], **dict.fromkeys([*unsafe, "pull\\a.mp4"], clips[1])}
    members |= {link: b"a.mp4", member("pull/cut.mp4"): clips[1], "pull/" + "n" * 300: b""}
    path = write_zip(tmp_path / "a.zip", members)
    path.write_bytes(path.read_bytes().replace(clips[1], clips[1][:-4] + b"oops"))
    problems = take(store, path).problems
    causes = [*["leads out"] * 4, "another file of that name", "a link", "CRC", "too long"]
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))
    assert shots(store) == {"a.mp4": "pull"}
    assert not (tmp_path / "up.mp4").exists()


def test_a_zip_that_cannot_be_unpacked_says_why(store, tmp_path, monkeypatch):
    path = write_zip(tmp_path / "a.zip", {"a.txt": bytes(2**20)})
    with pytest.raises(DataError, match=rf"no videos in {path}\. .* a\.txt"):
        take(store, path)
    monkeypatch.setattr("cricshot.dataset.importers.folders.ANY_GROWTH_BYTES", 2**19)
    with pytest.raises(DataError, match="100 times its size"):
        take(store, path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DataError, match="is damaged or is not a zip"):
        take(store, path)


def test_a_zipped_export_imports_whole(store, tmp_path):
    store.add_shot("paddle", "Soft.")
    add_clips(store, tmp_path / "in", 2, label="paddle")
    export(store, tmp_path / "out", originals=True)
    take(
        other := Store(tmp_path / "b"), shutil.make_archive(tmp_path / "a", "zip", tmp_path, "out")
    )
    assert everything(other) == everything(store)
