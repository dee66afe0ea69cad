"""How a queue's time and places are shared among those who send it work.

Senders form a tree: an address, what is used from it, and a session. Each level is shared equally
among its branches, so opening more sessions wins nothing from another address, and an address's
scripts win nothing from its browsers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv6Address, IPv6Network
from itertools import zip_longest
from typing import NamedTuple, Protocol, TypeVar

from starlette.requests import HTTPConnection

SPEAKER, ROOM = "speaker", "room"
"""The two groups that are not addresses."""
SLICE_S = 0.25
"""Less use than this counts as none, so that quick jobs run to their end in order of arrival."""
_MEMORY_S = 4.0
"""Past use fades with this time constant. So newcomers cannot starve a long job, and a new flood
goes ahead of a busy address for under three seconds."""
_Branch = tuple[str, ...]


class Sender(NamedTuple):
    """Whose a job is."""

    group: str
    """`SPEAKER`, `ROOM` for all of its phones together, or anybody else's address."""
    client: str = ""
    """``page`` or ``api``. In the room, the phone's address."""
    session: str = ""

    @property
    def is_speaker(self) -> bool:
        return self.group == SPEAKER

    @property
    def branches(self) -> tuple[_Branch, ...]:
        return self[:1], self[:2], self[:3]

    @property
    def lane(self) -> _Branch:
        """The jobs of one lane never overlap. The room has one, to leave the speaker memory."""
        return self[:1] if self.group == ROOM else self


class Sent(Protocol):
    """Anything that has a sender."""

    sender: Sender


J = TypeVar("J", bound=Sent)


def address_of(request: HTTPConnection) -> str:
    """Where a request came from. One subscriber has a whole /64 of IPv6 to choose from."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        address = IPv6Address(host)
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return host


class FairShare:
    """Remembers each branch's recent use, and serves first whichever has had least."""

    def __init__(self) -> None:
        self._used_s: dict[_Branch, float] = {}

    def charge(self, sender: Sender | None, seconds: float) -> None:
        """Let some time pass, in which this sender's job ran, or none did."""
        kept = math.exp(-seconds / _MEMORY_S)
        used = {branch: s * kept for branch, s in self._used_s.items() if s * kept > SLICE_S / 100}
        for branch in sender.branches if sender else ():
            used[branch] = used.get(branch, 0) + (1 - kept) * _MEMORY_S
        self._used_s = used

    def line(self, jobs: Sequence[J]) -> list[J]:
        """Jobs that are given in order of arrival, in the order of their turns."""
        return sorted(self._in_turns(jobs, 1), key=lambda job: not job.sender.is_speaker)

    def _in_turns(self, jobs: Sequence[J], depth: int) -> Sequence[J]:
        if len(jobs) < 2 or depth > len(Sender._fields):
            return jobs
        branches = defaultdict(list)
        for job in jobs:
            branches[job.sender[:depth]].append(job)
        ranked = sorted(branches, key=lambda branch: max(self._used_s.get(branch, 0), SLICE_S))
        lines = (self._in_turns(branches[branch], depth + 1) for branch in ranked)
        return [job for turn in zip_longest(*lines) for job in turn if job]


def giving_way(jobs: Sequence[J], waiting: Sequence[J]) -> J:
    """Which of the `waiting` jobs leaves a full queue: the newest of whoever holds most places."""
    held = Counter(branch for job in jobs for branch in job.sender.branches)

    def excess(job: J) -> tuple[int, ...]:
        return not job.sender.is_speaker, *(held[branch] for branch in job.sender.branches)

    return max(reversed(waiting), key=excess)
