"""Reads a folder of clips or a zip of one, labelled by subfolders or Hub-style metadata files."""

import lzma
import shutil
import stat
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import TypeAdapter, ValidationError

from cricshot.dataset.export import METADATA, OWN_SHOTS, OwnShot
from cricshot.dataset.importers import ImportBatch, ImportRecord, match_in_name
from cricshot.dataset.importers.tables import VideoLocator, read_csv_list, read_lines, read_text
from cricshot.dataset.labels import Annotation, Vocabulary
from cricshot.errors import DataError, DiskFullError
from cricshot.files import disk_full_errors
from cricshot.shots import Shot, spelling_key
from cricshot.video.files import videos_under
from cricshot.wording import counted, listed, printable

_SHOTS = TypeAdapter(dict[str, str | OwnShot])

# These say how a data set is laid out, and neither which shot nor which match a clip is of.
_LAYOUT = (
    *("clips", "data", "dataset", "videos", "unlabeled", "unlabelled"),
    *("dev", "test", "testing", "train", "training", "val", "valid", "validation"),
)

MAX_MEMBERS = 200_000
MAX_GROWTH, ANY_GROWTH_BYTES = 100, 2**28
"""Video barely shrinks in a zip, so one that grows more than this holds something else."""
_ENCRYPTED, _UTF8 = 0x1, 0x800
_UNIX = 3
_UNPACK_IT = "Unpack it yourself, and import the folder."
_DAMAGE = (BadZipFile, EOFError, OSError, ValueError, lzma.LZMAError, zlib.error)


def read_tree(root: Path, vocabulary: Vocabulary, labelled: bool) -> ImportBatch:
    """Read a folder by its metadata files, or by its subfolders' names if it has none."""
    lists = metadata_files(root)
    if not lists and any(root.glob("**/metadata.parquet")):
        raise DataError("Its labels are in metadata.parquet, and only CSV and JSON Lines are read.")
    if lists:
        return read_video_folder(root, lists)
    batch = read_folder(root, vocabulary, labelled)
    # Where no folder names a known shot, the nearest was taken for one, and may be a match.
    outer = {
        name
        for record in batch.records
        if (label := record.consensus.shot) and not vocabulary.find(label)
        for name in Path(record.where).parts[:-1]
        if name != label and spelling_key(name) not in _LAYOUT
    }
    if outer:
        batch.notes.append(
            f"Nor does a folder further out name a known shot: {listed(sorted(outer))}. To use "
            "one as a shot, add it first with `cricshot dataset add-shot`."
        )
    return batch


def read_with_own_labels(root: Path, vocabulary: Vocabulary) -> ImportBatch:
    """Read a folder whose labels need not be shots, by its metadata or the layout that suits."""
    if lists := metadata_files(root):
        return read_video_folder(root, lists)
    batch = read_folder(root, vocabulary, labelled=True)
    if all(map(vocabulary.find, labels := labels_in(batch.records))):
        return batch
    # That went by known shots, which serves here only for ``match/shot``. Try ``label/match``.
    files, by_top = videos_under(root, tell=None), []
    for file, folders in zip(files, folders_above(root, files, lambda _: False), strict=True):
        group = match_in_name(file) or "/".join(folders[1:]) or None
        annotation = Annotation(shot=folders[0] if folders else None)
        by_top.append(ImportRecord(file.name, file, group=group, annotation=annotation))
    if any(map(vocabulary.find, labels_in(by_top))) or not vocabulary.knows_most(labels):
        batch.records = by_top
        batch.problems = batch.problems if vocabulary.knows_most(labels_in(by_top)) else []
    return batch


def labels_in(records: Sequence[ImportRecord]) -> set[str]:
    return {label for record in records if (label := record.consensus.shot)}


def read_folder(root: Path, vocabulary: Vocabulary, labelled: bool) -> ImportBatch:
    """Read clips by the folders above them: one names a clip's shot, and any others its group."""
    name = root.resolve().name
    batch = ImportBatch(name)
    files = videos_under(root, batch.notes.append)
    if not files:
        raise DataError(" ".join([f"There are no videos in {root}.", *batch.notes]))
    # An alias will not do here: a folder called "cut" or "late" need not hold that shot.
    is_a_shot = spelling_key(name) in (spelling_key(shot.name) for shot in vocabulary.shots)
    for file, folders in zip(files, folders_above(root, files, vocabulary.find), strict=True):
        place = file.relative_to(root)
        shots = [name] * is_a_shot + [part for part in folders if vocabulary.find(part)]
        label = next(iter(shots or folders[-1:]), None) if labelled else None
        others = [part for part in folders if part not in (*shots, label)]
        # "sweep/reverse" is more likely a shot than a match.
        shots += [s for a in shots for b in others for s in (f"{a} {b}", f"{b} {a}")]
        meanings = sorted({meaning for text in shots if (meaning := vocabulary.find(text))})
        if labelled and len(meanings) > 1:
            batch.problems.append(f"{place}: its folders say both {' and '.join(meanings)}")
        else:
            group = match_in_name(file) or "/".join(others) or None
            annotation = Annotation(shot=label)
            batch.records.append(
                ImportRecord(place.as_posix(), file, group=group, annotation=annotation)
            )
    return batch


def folders_above(
    root: Path, files: Sequence[Path], is_label: Callable[[str], object]
) -> list[list[str]]:
    """Return, for each file, the folders under the root that may name its label or its match."""
    parts = [file.relative_to(root).parts[:-1] for file in files]
    above = [[name for name in names if spelling_key(name) not in _LAYOUT] for names in parts]
    # An archive often unpacks into one more folder, which is no match of its own.
    while all(len(f) > 1 and f[0] == above[0][0] for f in above) and not is_label(above[0][0]):
        above = [folders[1:] for folders in above]
    return above


def metadata_files(root: Path) -> list[Path]:
    """Find a Hub-style folder's metadata files, at its top or in each split's folder."""
    patterns = (f"{folder}{name}" for folder in ("", "*/") for name in (METADATA, "metadata.csv"))
    return [path for pattern in patterns for path in sorted(root.glob(pattern))]


def read_video_folder(root: Path, lists: list[Path]) -> ImportBatch:
    """Read a Hub-style video folder, such as an export, by its metadata files."""
    batch = ImportBatch(root.resolve().name)
    for name, entry in _own_shots(root / OWN_SHOTS).items():
        shots = batch.removed_shots if entry.removed else batch.own_shots
        shots.append(Shot(name, "own", entry.description, aliases=entry.former_names))
    for path in lists:
        read = read_csv_list if path.suffix == ".csv" else read_lines
        part, place = read(path, VideoLocator(path.parent, anywhere=False)), path.relative_to(root)
        batch.records += [replace(r, where=f"{place}, {r.where}") for r in part.records]
        batch.problems += [f"{place}, {problem}" for problem in part.problems]
        batch.notes += part.notes
    taken = {record.file for record in batch.records}
    if rest := [f.relative_to(root) for f in videos_under(root, tell=None) if f not in taken]:
        count = counted(len(rest), "video")
        batch.notes.append(f"Passed over {count} with no good line of metadata: {listed(rest)}.")
    return batch


def _own_shots(path: Path) -> dict[str, OwnShot]:
    try:
        shots = _SHOTS.validate_json(read_text(path)) if path.is_file() else {}
    except ValidationError as error:
        raise DataError(f"{path} should map each shot's name to its description.") from error
    return {n: OwnShot(description=s) if isinstance(s, str) else s for n, s in shots.items()}


def read_zip(path: Path, scratch: Path, vocabulary: Vocabulary, labelled: bool) -> ImportBatch:
    """Read a zip as the folder that it was made of: the one at its top, or one of its own name."""
    (top := scratch / (path.stem.strip(". ") or "zip")).mkdir()
    problems = _unpack(path, top)
    shown = [item for item in top.iterdir() if not item.name.startswith((".", "__MACOSX"))]
    wrapped = len(shown) == 1 and shown[0].is_dir() and not vocabulary.find(shown[0].name)

    def in_zip(text: str) -> str:
        return text.replace(str(top), str(path))

    try:
        batch = read_tree(shown[0] if wrapped else top, vocabulary, labelled)
    except DataError as error:
        left_out = [f"Left out {problem.rstrip('.')}." for problem in problems]
        raise DataError(printable(" ".join([in_zip(str(error)), *left_out]))) from error
    batch.problems = [*problems, *map(in_zip, batch.problems)]
    return replace(batch, source=path.stem, notes=list(map(in_zip, batch.notes)))


def _unpack(path: Path, folder: Path) -> list[str]:
    """Unpack into an empty folder, and return what is wrong with each member that is left out."""
    try:
        archive = ZipFile(path)
    except (*_DAMAGE, NotImplementedError) as error:
        raise DataError(f"{path} is damaged or is not a zip file ({error}).") from error
    with archive:
        members = archive.infolist()
        _check_size(path, members, folder)
        problems = []
        for member in members:
            member.filename = _name(member)
            if not member.is_dir() and (cause := _extract(archive, member, folder)):
                problems.append(f"{member.filename}: {cause}")
        return problems


def _check_size(path: Path, members: list[ZipInfo], folder: Path) -> None:
    """Refuse a zip that is too large or locked. No member unpacks beyond its stated size."""
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS:
        raise DataError(f"{path} holds more than the limit of {MAX_MEMBERS:,} files. {_UNPACK_IT}")
    if size > max(ANY_GROWTH_BYTES, MAX_GROWTH * path.stat().st_size):
        raise DataError(f"{path} would grow to over {MAX_GROWTH} times its size. {_UNPACK_IT}")
    if size > shutil.disk_usage(folder).free:
        raise DataError(
            f"{path} needs {size / 1e9:,.1f} GB in the temporary folder, which has less free. "
            f"{_UNPACK_IT}"
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise DataError(f"{path} needs a password. {_UNPACK_IT}")


def _name(member: ZipInfo) -> str:
    """Mend a member's name: macOS writes UTF-8 unflagged, and PowerShell writes backslashes."""
    name = member.filename
    if member.create_system == _UNIX and not member.flag_bits & _UTF8:
        name = member.orig_filename.encode("cp437").decode(errors="replace")
    return name.replace("\\", "/") or "."


def _extract(archive: ZipFile, member: ZipInfo, folder: Path) -> str | None:
    """Extract one member, or return why it is left out."""
    name, target = PureWindowsPath(member.filename), folder / member.filename
    if name.anchor or ".." in name.parts:
        return "its name leads out of the zip"
    if stat.S_ISLNK(member.external_attr >> 16):
        return "it is a link, not a file"
    try:
        if target.exists():
            return "the zip has another file of that name"
        with disk_full_errors(folder):
            archive.extract(member, folder)
    except NotImplementedError:
        return f"it is packed in a way that cannot be read. {_UNPACK_IT}"
    except DiskFullError:
        raise
    except _DAMAGE as error:
        with suppress(OSError, ValueError):
            target.unlink()  # What there is of it might pass for a shorter video.
        return f"it cannot be unpacked ({getattr(error, 'strerror', None) or error})"
    return None
