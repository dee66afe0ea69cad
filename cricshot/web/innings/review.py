"""Showing the shot list, and playing its strokes."""

from collections.abc import Iterable

import gradio as gr

from cricshot.alike import alike_in_innings, alike_in_store
from cricshot.classifier import stroke_finder
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError
from cricshot.innings.entries import Change, Edits
from cricshot.innings.scanner import add_stroke
from cricshot.innings.view import ShotListView, by_batter
from cricshot.shots import SHOTS, title
from cricshot.video.excerpts import Span, write_excerpts
from cricshot.web.choices import Live
from cricshot.web.events import Updates
from cricshot.web.innings.desk import Desk, Done, Given, edition
from cricshot.web.innings.messages import Click, OnStroke
from cricshot.web.innings.parts import Parts, panel
from cricshot.web.serving.scratch import scratch
from cricshot.wording import clock, read_clock

PLAYED_SIDE = 480
WATCHED_S = 12
"""How much is played round a moment at which no stroke was found."""


class Review:
    def __init__(self, parts: Parts, live: Live, private: bool) -> None:
        self._parts, self._live, self._private = parts, live, private

    def draw(self, desk: Desk, given: Given, renamed: list[str] | None = None) -> Given:
        """Draw the list. `renamed` takes the place of the batters in the filter."""
        parts = self._parts
        chosen = parts.filter(given | {parts.batters: renamed} if renamed else given)
        if not desk.is_open():
            gone = {parts.status: panel("gone")} if desk.shots else {}
            return gone | {parts.timeline: "", parts.table: "", parts.summaries: ""}
        view = desk.view(chosen)
        shots = sorted({*(entry.shot for entry in view.everything), *chosen.shots})
        # An event that is on its way may name a batter who has just been renamed.
        batters = dict.fromkeys([*by_batter(view.everything), *(given[parts.batters] or ())])
        updates: Given = {
            parts.timeline: panel("timeline", view),
            parts.table: panel("table", view),
            parts.chosen: self._card(desk, view),
            parts.summaries: panel("summaries", view),
            parts.forget: panel("forget", view),
            parts.shots: gr.update(choices=_titled(shots)),
            parts.batters: gr.update(choices=list(batters))
            | ({"value": renamed} if renamed else {}),
            parts.missed: gr.update(choices=_titled(known_shots(view, self._live))),
        }
        if desk.offered and desk.offered != edition(view):
            desk.offered = None
            updates |= {parts.file: None, parts.outcome: ""}
        return updates

    def click(self, desk: Desk, given: Given, on: Click) -> Given:
        """Show the card at once. `play` follows, since cutting takes a while."""
        desk.ticket = on.ticket
        view = ShotListView.of(desk.opened(on.list_id), self._parts.filter(given))
        if on.entry is not None:
            # The card of the stroke that is chosen already keeps what was typed into it.
            if desk.chosen != view.entry(on.entry).id:
                desk.choose(on.entry)
        elif on.clip and self._private:
            if (clip := Store().clip(on.clip)) is None:
                raise DataError("That clip is no longer in the store. Search again.")
            desk.choose(clip)
        else:
            return self._watch(desk, view, on.time)
        return {self._parts.chosen: self._card(desk, view), self._parts.player: None}

    def watch(self, desk: Desk, given: Given) -> Given:
        return self._watch(desk, desk.view(), read_clock(given[self._parts.time]))

    def play(self, desk: Desk, given: Given) -> Given:
        """Cut and play whatever is chosen, unless something else is by the time that it is cut."""
        chosen, view = desk.chosen, desk.view()
        if chosen is None:
            return {}
        if isinstance(chosen, StoredClip):
            video, span, name = Store().path(chosen), Span(0, chosen.duration_s), "stored"
        else:
            video = view.shots.video()
            span = view.cuts[view.entry(chosen).id] if isinstance(chosen, int) else chosen
            name = f"from-{view.state.player_time(span.start_s):.1f}s"
        with scratch().result() as folder:
            sound = not isinstance(chosen, StoredClip)
            write_excerpts(video, [span], path := f"{folder}/{name}.mp4", sound, PLAYED_SIDE)
        is_current = desk.shots is view.shots and desk.chosen == chosen
        return {self._parts.player: path} if is_current else {}

    def add(self, desk: Desk, given: Given) -> Given:
        time_s, shot = read_clock(given[self._parts.time]), given[self._parts.missed]
        if not shot:
            raise DataError("Choose which shot it was.")
        shots = desk.opened()
        earlier = {entry.id: entry.edits for entry in shots.entries()}
        added = add_stroke(shots, stroke_finder(self._live()), time_s, shot)
        if desk.shots is not shots:
            return {}
        desk.choose(added)
        # Undoing deletes a new stroke, and puts a replay or a deleted one back as it was.
        before = earlier.get(added, Edits(shot=shot, standing="deleted"))
        changes = [
            Change(added, "shot", before.shot, shot),
            Change(added, "standing", before.standing, "stroke"),
        ]
        text = f"Added {title(shot).lower()} at {clock(desk.view().entry(added).contact_s)}."
        desk.history.append(done := Done(next(desk.serials), text, changes))
        return {self._parts.player: None, self._parts.done: panel("done", text, done)}

    def find_alike(self, desk: Desk, given: Given, on: OnStroke) -> Updates:
        view, alike = ShotListView.of(desk.opened(on.list_id)), self._parts.alike
        entry = view.entry(on.stroke)
        here = alike_in_innings(view, entry)
        yield {alike: panel("alike", view, entry, here, None, self._private)}
        if self._private:
            search = alike_in_store(Store(), stroke_finder(self._live()), view, entry)
            if desk.shots is view.shots:
                yield {alike: panel("alike", view, entry, here, search, False)}

    def _card(self, desk: Desk, view: ShotListView) -> str:
        chosen = desk.chosen
        if isinstance(chosen, StoredClip):
            return panel("stored", desk, chosen)
        if isinstance(chosen, Span):
            return panel("watching", desk, view.state.player_time(chosen.start_s))
        for entry in view.everything:
            if entry.id == chosen:
                return panel("chosen", desk, view, entry, known_shots(view, self._live))
        return panel("hint", desk)

    def _watch(self, desk: Desk, view: ShotListView, time_s: float) -> Given:
        parts, start_s = self._parts, max(0, view.state.stored_time(time_s) - WATCHED_S / 3)
        desk.choose(Span(start_s, start_s + WATCHED_S))
        return {parts.chosen: self._card(desk, view), parts.time: clock(time_s), parts.player: None}


def known_shots(view: ShotListView, live: Live) -> list[str]:
    """The shots that a stroke may be given: the taxonomy's, the live model's and the list's own."""
    used = (
        shot for entry in view.everything for shot in (entry.shot, entry.prediction.shot) if shot
    )
    return [*dict.fromkeys([*(shot.name for shot in SHOTS), *live().labels, *used])]


def _titled(shots: Iterable[str]) -> list[tuple[str, str]]:
    return [(title(shot), shot) for shot in shots]
