"""How much the page takes, and for how long. docs/hosting.md states these."""

from dataclasses import dataclass

from cricshot.video.limits import MAX_DURATION_H

KEPT_S = 3600
"""A visitor's files and state are deleted this long after they were last used."""
PROTECTED_S = 600
"""To make room, files may go sooner, but never within this long of their last use."""
SPARE_BYTES = 250 * 10**6
"""Uploads leave this much of the disk, for overlays and for everything else on the machine."""
MOST_SESSIONS = 500

CLIP_PLACES, SCAN_PLACES, CUT_PLACES = 32, 4, 4
"""The length of each queue, counting the job that is running."""


@dataclass(frozen=True)
class Allowance:
    upload_bytes: int
    held_bytes: float
    """For all visitors' files together."""
    scan_s: int


PRIVATE_ALLOWANCE = Allowance(20 * 2**30, float("inf"), MAX_DURATION_H * 3600)
PUBLIC_ALLOWANCE = Allowance(500 * 2**20, 5 * 2**30, 10 * 60)


def allowance(private: bool) -> Allowance:
    return PRIVATE_ALLOWANCE if private else PUBLIC_ALLOWANCE
