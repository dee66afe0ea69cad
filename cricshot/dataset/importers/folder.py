"""A folder for each shot, or clips with no labels."""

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
    files = videos_under(root)
    if not files:
        raise DataError(f"There are no videos in {root}.")
    # An alias will not do here: a folder called "cut" or "late" need not hold that shot.
    is_a_shot = spelling_key(name) in (spelling_key(shot.name) for shot in vocabulary.shots)
    for file in files:
        place = file.relative_to(root)
        folders = [part for part in place.parts[:-1] if spelling_key(part) not in _LAYOUT]
        shots = [part for part in folders if vocabulary.find(part)]
        if labelled and len({vocabulary.find(part) for part in shots}) > 1:
            found.problems.append(f"{place}: it lies in both {shots[0]} and {shots[1]}")
            continue
        label = next(iter(shots or ([name] if is_a_shot else folders[-1:])), None)
        others = [
            part for part in folders if part not in shots and not (labelled and part == label)
        ]
        found.offers.append(
            Offer(
                place.as_posix(),
                file,
                group=match_in_name(file) or "/".join(others) or None,
                reading=Reading(shot=label) if label and labelled else None,
            )
        )
    return found
