"""Files the strokes of scans and videos under a player, and measures each of them."""

import datetime
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cricshot.errors import CricShotError, DiskFullError, ModelError
from cricshot.files import disk_full_errors
from cricshot.innings.names import name_key
from cricshot.innings.scanner import scan
from cricshot.innings.shot_list import Library, ShotList, entry_at, identify
from cricshot.innings.view import ShotListView
from cricshot.pipeline import Pipeline
from cricshot.players.dates import recording_date
from cricshot.players.measuring import cut_footage, measure_filed, measurement_of
from cricshot.players.names import alike
from cricshot.players.roster import GoneError, Roster, stroke_at
from cricshot.players.sources import (
    Find,
    Source,
    clip_finds,
    doubtful_strokes,
    scan_finds,
    strokes_of,
)
from cricshot.players.strokes import FiledStroke, Filming, StrokeFacts, StrokeMedia
from cricshot.video.limits import TooLongError
from cricshot.vision.pose import load_pose_estimator
from cricshot.wording import clock, counted, listed, printable

Steps = Generator[tuple[str, float]]
"""Work that yields its step, and the share of that which is done. To stop it, close it."""
_FINDING, _MEASURING = "Finding strokes", "Measuring"


@dataclass(frozen=True)
class FilingOptions:
    """What a person says of all that they file at once."""

    date: datetime.date | None = None
    """By default it is the date that a stroke has already, or else its video's."""
    batter: str | None = None
    """Whose strokes to take from a scan that names its batters. By default, the player's."""
    shot: str | None = None
    """The shot of every stroke, except one that has been checked in its scan."""
    filming: Filming = field(default_factory=Filming)
    uploaded: bool = False
    """Whether the videos are about to be deleted, so that a new scan needs its own copy."""


class Filing:
    """One filing under one player. Each stroke is saved as it is found, and as it is measured.

    Attributes:
        player: whom the strokes are filed under.
        dates: the sessions that they are in.
        problems: a sentence for each video or stroke that could not be dealt with.
    """

    def __init__(
        self, roster: Roster, pipeline: Pipeline, name: str, options: FilingOptions | None = None
    ) -> None:
        self._roster, self._pipeline, self._options = roster, pipeline, options or FilingOptions()
        self.player = roster.find(name)
        self.dates: set[datetime.date] = set()
        self.problems: list[str] = []
        self._is_new = self.player.id is None
        self._moved: Counter[str] = Counter()
        self._added = self._known = self._removed = self._skipped = self._measured = 0

    def run(self, sources: Sequence[Source] = ()) -> Steps:
        """File the sources' strokes, and then measure all of the player's that need it."""
        for done, source in enumerate(sources):
            yield _FINDING, done / len(sources)
            name = printable(source.name) if isinstance(source, Path) else source.state.name
            with self._as_a_problem(name), closing(self._file(source, name)) as shares:
                yield from ((_FINDING, (done + share) / len(sources)) for share in shares)
        yield from self._measure()

    def summary(self) -> list[str]:
        """Say what has been done so far, in a few sentences."""
        name, moved = self.player.name, self._moved
        who = f"{name}, a new player" if self._is_new else name
        others = alike(name, (other.name for other in self._roster.players()))
        is_doubtful = self._is_new and self.player.id and others
        lines = {
            f"Filed {counted(self._added, 'stroke')} under {who}.": self._added,
            f"{name} had {counted(self._known, 'stroke')} from there already.": self._known,
            f"Moved {counted(moved.total(), 'stroke')} from {listed(moved)} to {who}.": moved,
            f"Took out {counted(self._removed, 'stroke')}, as the scan has changed.": self._removed,
            f"Skipped {counted(self._skipped, 'stroke')} whose ball is in doubt. Settle the "
            "doubtful joins on the Innings tab, and file the scan again.": self._skipped,
            f"Session{'s' * (len(self.dates) > 1)} of {listed(sorted(self.dates))}.": self.dates,
            f"Measured {counted(self._measured, 'stroke')}.": self._measured,
            f"If {name} is {' or '.join(others)}, merge them.": is_doubtful,
        }
        return [line for line, holds in lines.items() if holds]

    def _file(self, source: Source, name: str) -> Generator[float]:
        """A video that has a scan is filed with its corrections. A long one is scanned first."""
        if isinstance(source, ShotListView):
            yield from self._file_scan(source.shots, source, name)
            return
        library, identity, finds = Library(), identify(source), None
        if not (shots := library.get(identity.id)):
            with suppress(TooLongError):
                finds = self._clip_finds(source, identity.id)
        if finds:
            yield from self._put_all(source, identity.id, name, finds)
            return
        if not (shots and not shots.is_new() and shots.state().finished):
            shots = library.open(source, self._options.uploaded, identity)
        yield from self._file_scan(shots, source, name)

    def _clip_finds(self, video: Path, video_id: str) -> list[Find]:
        """A clip that has been filed whole, with the same options, is not searched again."""
        filed, filming = (
            [s.facts for s in self._roster.strokes_from(video_id)],
            self._options.filming,
        )
        is_whole = all(0 < facts.clip_strokes <= len(filed) for facts in filed)
        if filed and is_whole and all(filming.over(f.filming) == f.filming for f in filed):
            return [Find({"contact_s": facts.contact_s}) for facts in filed]
        return clip_finds(self._pipeline, video, filming)

    def _file_scan(self, shots: ShotList, source: Source, name: str) -> Generator[float]:
        first = 0 if shots.state().finished else 0.5
        if first:
            with closing(scan(shots, self._pipeline)) as shares:
                yield from (first * share for share in shares)
        view = ShotListView.of(shots, None if isinstance(source, Path) else source.filter)
        chosen = strokes_of(view, self.player.name, self._options.batter)
        self._skipped += len(doubtful_strokes(view, chosen[0].batter))
        for share in self._put_all(source, shots.id, name, scan_finds(view, chosen)):
            yield first + (1 - first) * share
        chosen_key = name_key(chosen[0].batter)

        def is_withdrawn(stroke: FiledStroke) -> bool:
            entry = entry_at(view.everything, stroke.facts.time_s)
            if not entry or entry in chosen or stroke.player_id != self.player.id:
                return False
            # A filter may hide strokes that have been given this batter's name since.
            theirs = ("", name_key(stroke.facts.batter), chosen_key)
            return entry.kind != "stroke" or name_key(entry.batter) not in theirs

        withdrawn = [*filter(is_withdrawn, self._roster.strokes_from(shots.id))]
        self._roster.delete_strokes(withdrawn)
        self._removed += len(withdrawn)

    def _put_all(
        self, source: Source, video_id: str, name: str, finds: Sequence[Find]
    ) -> Iterator[float]:
        video = source if isinstance(source, Path) else source.shots.video()
        filed, given = self._roster.strokes_from(video_id), self._options.date
        own_date = filed[0].facts.date if filed else given or recording_date(video, name)
        for done, find in enumerate(finds, 1):
            contact_s = find.facts["contact_s"]
            same = stroke_at(filed, contact_s)
            facts = self._facts(find, same, {"file": name, "date": given or own_date})
            with self._as_a_problem(_place(facts)):
                is_cut = same and same.facts.filming.slowdown == facts.filming.slowdown
                slowdown = facts.filming.slowdown or find.slowdown
                footage = None if is_cut else cut_footage(video, contact_s, slowdown, find.picture)
                self._put(video_id, facts, footage, same)
            yield done / len(finds)

    def _facts(
        self, find: Find, same: FiledStroke | None, labels: dict[str, object]
    ) -> StrokeFacts:
        """What is said now overrules what was said before, but not a correction in a scan."""
        earlier = same.facts.filming if same else Filming()
        filming = Filming(hand=find.corrected_hand).over(self._options.filming.over(earlier))
        facts = (dict(same.facts) if same else {}) | find.facts | labels | {"filming": filming}
        if facts["status"] != "checked":
            facts["named"] = self._options.shot or facts.get("named")
        elif same and (same.facts.shot, same.facts.status) != (facts["shot"], "checked"):
            facts["named"] = None
        if same and same.player_id != self.player.id:
            facts["left_out"] = False  # That was said of another player.
        if filming != earlier:
            facts["measurement"] = None
        return StrokeFacts.model_validate(facts)

    def _put(
        self,
        video_id: str,
        facts: StrokeFacts,
        footage: StrokeMedia | None,
        same: FiledStroke | None,
    ) -> None:
        is_moved = same and same.player_id != self.player.id
        owner = self._roster.player(same.player_id).name if same and is_moved else None
        self.player = self._roster.put(self.player, video_id, facts, footage)
        self.dates.add(facts.date)
        if owner:
            self._moved[owner] += 1
        elif same:
            self._known += 1
        else:
            self._added += 1

    def _measure(self) -> Steps:
        waiting = [s for s in self._roster.strokes(self.player) if s.needs_measuring]
        try:
            if waiting:
                load_pose_estimator()
        except ModelError as error:
            self.problems.append(f"The strokes are filed, but measuring needs pose. {error}")
            return
        for done, stroke in enumerate(waiting):
            yield _MEASURING, done / len(waiting)
            with self._as_a_problem(_place(stroke.facts)), suppress(GoneError):
                _, technique = measure_filed(self._pipeline, stroke, self._roster.footage(stroke))
                self._roster.update(stroke, measurement=measurement_of(technique))
                self._measured += 1

    @contextmanager
    def _as_a_problem(self, subject: str) -> Iterator[None]:
        """Whatever one odd file sets off in a library, the other files are still wanted."""
        try:
            with disk_full_errors():
                yield
        except (DiskFullError, GoneError, ModelError):
            raise
        except CricShotError as error:
            self.problems.append(f"{subject}: {error}")
        except Exception as error:
            cause = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])
            self.problems.append(f"{subject}: It could not be worked on ({printable(cause)}).")


def _place(facts: StrokeFacts) -> str:
    return f"{facts.file} at {clock(facts.time_s)}"
