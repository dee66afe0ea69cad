"""Where the page listens, how much it takes, and for how long. docs/hosting.md states these."""

import os
import re
import secrets
from dataclasses import dataclass

from cricshot.errors import CricShotError
from cricshot.runtime.threads import thread_count
from cricshot.video.limits import MAX_DURATION_H

KEPT_S = 3600
"""A visitor's files and state are deleted this long after they were last used."""
PROTECTED_S = 600
"""To make room, files may go sooner, but never within this long of their last use."""
SPARE_BYTES = 250 * 10**6
"""Uploads leave this much of the disk, for overlays and for everything else on the machine."""
MOST_SESSIONS = 500

CLIP_PLACES, SCAN_PLACES, EXPORT_PLACES = 256, 4, 4
"""The length of each queue, counting the jobs that are under way."""
CLIPS_AT_ONCE = 3
"""How many jobs for clips may be under way. One runs, and the others are paused."""
SHORT_CLIP_S, MEDIUM_CLIP_S = 3, 15
"""The longest clip of each `Size`. At 720p a short one takes 125 MB, and any other up to 300."""

LIVE_SIDE, LIVE_FRAME_BYTES = 960, 2**20
"""The longer side and the size of the largest frame that a browser's camera may send."""
LIVE_VISITOR_S, LIVE_SILENCE_S = 5 * 60, 30
"""How long a visitor's camera may run in one session, and any camera may send nothing."""
LIVE_STOPPED = 4
"""How many visitors' stopped sessions are held. Each keeps a video encoder open."""
_MOST_LIVE = 4

ROOM_PORT = 7960
ROOM_CLIP_S, ROOM_UPLOAD_BYTES = MEDIUM_CLIP_S, 100 * 2**20
ROOM_HELD_BYTES = 4 * 2**30
"""For all of the room's clips that are arriving or waiting."""
SPEAKER_KEY = "CRICSHOT_SPEAKER_KEY"
_SHORTEST_KEY = 16


@dataclass(frozen=True)
class Limits:
    """The largest upload, the most disk space and the longest scan that a page allows."""

    upload_bytes: int
    held_bytes: float
    """For all visitors' files together."""
    scan_s: int


PRIVATE_LIMITS = Limits(20 * 2**30, float("inf"), MAX_DURATION_H * 3600)
PUBLIC_LIMITS = Limits(500 * 2**20, 5 * 2**30, 10 * 60)


def limits_for(private: bool) -> Limits:
    return PRIVATE_LIMITS if private else PUBLIC_LIMITS


def live_places() -> int:
    """How many cameras may run at once. Each takes most of a core, and half are left for clips."""
    return min(max(thread_count() // 2, 1), _MOST_LIVE)


def speaker_key() -> str:
    """The secret that makes a browser the speaker's on a public page: the user's, or a new one."""
    key = os.environ.get(SPEAKER_KEY) or secrets.token_urlsafe(_SHORTEST_KEY)
    if not re.fullmatch(rf"[\w-]{{{_SHORTEST_KEY},}}", key, re.ASCII):
        raise CricShotError(f"{SPEAKER_KEY} must be {_SHORTEST_KEY} or more letters and digits.")
    return key


def listen_address(host: str | None) -> str:
    """The address to bind: loopback, unless the user names another or the page is on a Space."""
    usual = "0.0.0.0" if is_a_space() else "127.0.0.1"
    return host or os.environ.get("GRADIO_SERVER_NAME") or usual


def is_local(host: str | None) -> bool:
    """Whether, as far as can be told, only this machine will reach the demo."""
    on_loopback = listen_address(host) in ("127.0.0.1", "localhost", "::1", "[::1]")
    return on_loopback and not is_shared() and not is_a_space()


def is_shared() -> bool:
    """Whether the user has asked for one of Gradio's share links."""
    return os.environ.get("GRADIO_SHARE", "").lower() == "true"


def is_a_space() -> bool:
    return "SPACE_ID" in os.environ
