"""A visitor's "wrong, it is a ...". It waits for an annotator, and is never trained on."""

from pathlib import Path
from tempfile import TemporaryDirectory

from cricshot.dataset.importers.offer import Found, Offer
from cricshot.dataset.intake import Intake, Options
from cricshot.dataset.labels import Label, Reading
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from cricshot.video.reader import read_clip
from cricshot.video.writer import write_playable

VISITORS = "visitors"
MOST_WAITING, MOST_WAITING_BYTES = 200, 2 * 2**30
"""So that a public demo cannot fill the disk."""


class QueueFullError(DataError):
    """Too many visitors' clips wait for an annotator."""


def suggest(store: Store, file: Path, shot: str) -> None:
    waiting = [clip for clip, verdict in store.verdicts().items() if verdict.state == "suggested"]
    size = file.stat().st_size + sum(clip.bytes for clip in waiting)
    if len(waiting) >= MOST_WAITING or size > MOST_WAITING_BYTES:
        raise QueueFullError(
            "The review queue is full, so the clip was not kept. Try again another day."
        )
    read_clip(file)  # For its limits.
    label = Label(voice=VISITORS, annotator="a visitor", kind="visitor", reading=Reading(shot=shot))
    # Only the pictures are kept: a file's name, sound and tags could say who and where they are.
    with TemporaryDirectory() as folder:
        write_playable(file, copy := Path(folder, "clip.mp4"))
        offer = Offer("The clip", copy, name="visitor's clip", history=(label,))
        summary = Intake(store, Options()).take(Found(VISITORS, [offer]))
    for problem in (*summary.unknown, *summary.problems):
        raise DataError(problem)
