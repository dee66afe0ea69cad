"""A folder for each shot, or clips with no labels."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cricshot.dataset.importers.offer import Found, Offer, match_in_name
from cricshot.dataset.labels import Reading
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError
from cricshot.shots import spelling_key
from cricshot.video.files import videos_under

# These say how a data set is laid out, and neither which shot nor which match a clip is of.
_LAYOUT = (
    *("clips", "data", "dataset", "videos", "unlabeled", "unlabelled"),
    *("dev", "test", "testing", "train", "training", "val", "valid", "validation"),
)


def read_folder(root: Path, vocabulary: Vocabulary, labelled: bool) -> Found:
    """Of the folders above a clip, one names its shot and any others name its group."""
    name = root.resolve().name
    found = Found(name)
    files = videos_under(root, found.notes.append)
    if not files:
        raise DataError(" ".join([f"There are no videos in {root}.", *found.notes]))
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
            found.problems.append(f"{place}: its folders say both {' and '.join(meanings)}")
        else:
            group = match_in_name(file) or "/".join(others) or None
            reading = Reading(shot=label)
            found.offers.append(Offer(place.as_posix(), file, group=group, reading=reading))
    return found


def folders_above(
    root: Path, files: Sequence[Path], is_label: Callable[[str], object]
) -> list[list[str]]:
    """For each file, those folders under the root that may name its label or its match."""
    parts = [file.relative_to(root).parts[:-1] for file in files]
    above = [[name for name in names if spelling_key(name) not in _LAYOUT] for names in parts]
    # An archive often unpacks into one more folder, which is no match of its own.
    while all(len(f) > 1 and f[0] == above[0][0] for f in above) and not is_label(above[0][0]):
        above = [folders[1:] for folders in above]
    return above
