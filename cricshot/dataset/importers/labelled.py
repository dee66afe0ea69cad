"""A folder of labelled clips, read without a store. The labels may be any sport's."""

from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from cricshot.dataset.importers.folder import folders_above, read_folder
from cricshot.dataset.importers.offer import Offer, match_in_name
from cricshot.dataset.importers.video_folder import metadata_files, read_video_folder
from cricshot.dataset.labels import Reading, verdict
from cricshot.dataset.placing import ALONE
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError
from cricshot.shots import CANT_TELL, NO_SHOT, SOUND
from cricshot.video.files import listed, videos_under
from cricshot.wording import counted


@dataclass(frozen=True)
class Labelled:
    path: Path
    label: str
    source: str | None
    group: str | None
    fold: int | None
    fault: str | None


def read_labelled(root: Path, notes: list[str]) -> list[Labelled]:
    """If most labels are cricket shots, they get our names. Otherwise all stay as spelt."""
    vocabulary, lists = Vocabulary(), metadata_files(root)
    found = read_video_folder(root, lists) if lists else read_folder(root, vocabulary, True)
    if not lists and not all(vocabulary.find(label) for label in _labels(found.offers)):
        # The importer goes by the shots that it knows, which serves here only for ``match/shot``.
        by_top = _by_top_folder(root)
        if any(map(vocabulary.find, _labels(by_top))) or not _is_cricket(found.offers, vocabulary):
            found.offers = by_top
            found.problems = found.problems if _is_cricket(by_top, vocabulary) else []
    is_cricket = _is_cricket(found.offers, vocabulary)
    if found.problems:
        raise DataError(f"{root}: {found.problems[0]}.")
    notes += found.notes
    # Where any clip has a fault, one without is taken to be sound.
    good = SOUND if any(_reading(offer).faults for offer in found.offers) else None
    clips, spellings, unlabelled = [], dict[str, str](), []
    for offer in found.offers:
        label = _reading(offer).shot
        name = vocabulary.find(label) if label and is_cricket else None
        if offer.file and label and name not in (NO_SHOT, CANT_TELL):
            name = name or spellings.setdefault(
                " ".join(normalize("NFKC", label).casefold().replace("_", " ").split()), label
            )
            group = None if (offer.group or "").startswith(ALONE) else offer.group
            fault = next(iter(_reading(offer).faults), good)
            clips.append(Labelled(offer.file, name, offer.source, group, offer.fold, fault))
        else:
            unlabelled.append(offer.file.relative_to(root) if offer.file else offer.where)
    if unlabelled:
        count = counted(len(unlabelled), "video")
        notes.append(f"Passed over {count} without a label: {listed(unlabelled)}.")
    return clips


def _is_cricket(offers: list[Offer], vocabulary: Vocabulary) -> bool:
    return vocabulary.knows_most(_labels(offers))


def _labels(offers: list[Offer]) -> set[str]:
    return {label for offer in offers if (label := _reading(offer).shot)}


def _reading(offer: Offer) -> Reading:
    return offer.reading or verdict(offer.history).reading


def _by_top_folder(root: Path) -> list[Offer]:
    """``label/clip.mp4`` or ``label/match/clip.mp4``."""
    files = videos_under(root, tell=None)
    above = folders_above(root, files, lambda _: False)
    return [
        Offer(
            file.name,
            file,
            group=match_in_name(file) or "/".join(folders[1:]) or None,
            reading=Reading(shot=folders[0] if folders else None),
        )
        for file, folders in zip(files, above, strict=True)
    ]
