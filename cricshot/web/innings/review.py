"""Showing the shot list, playing its strokes and correcting them."""

from collections.abc import Iterable

import gradio as gr

from cricshot.alike import alike_in_innings, alike_in_store
from cricshot.classifier import stroke_finder
from cricshot.dataset.store import Store
from cricshot.errors import DataError
from cricshot.innings.entries import Entry, Standing, batter_name
from cricshot.innings.scanner import add_stroke
from cricshot.innings.summary import by_batter
from cricshot.innings.view import View
from cricshot.shots import SHOTS, title
from cricshot.video.excerpts import Span, write_excerpts
from cricshot.web.choices import Live
from cricshot.web.events import Updates
from cricshot.web.innings.desk import Desk, Given
from cricshot.web.innings.parts import SHOWN, THIS, Parts, panel
from cricshot.web.serving.scratch import scratch
from cricshot.wording import clock, read_clock

PLAYED_SIDE = 480
WATCHED_S = 12
"""How much is played round a moment at which no stroke was found."""
_AS_FOUND = "as found"


class Review:
    def __init__(self, parts: Parts, live: Live, private: bool) -> None:
        self._parts, self._live, self._private = parts, live, private

    def draw(self, desk: Desk, given: Given) -> Given:
        parts, chosen = self._parts, self._parts.filter(given)
        if desk.shots is None:
            return {parts.timeline: "", parts.table: "", parts.summaries: ""}
        view = desk.view(chosen)
        shots = sorted({*(entry.shot for entry in view.everything), *chosen.shots})
        batters = dict.fromkeys([*by_batter(view.everything), *chosen.batters])
        return {
            parts.timeline: panel("timeline", view),
            parts.table: panel("table", view),
            parts.summaries: panel("summaries", view),
            parts.shots: gr.update(choices=_titled(shots)),
            parts.batters: gr.update(choices=list(batters)),
            parts.missed: gr.update(choices=_titled(self._known_shots(view))),
        }

    def click(self, desk: Desk, given: Given, on: Given) -> Updates:
        """On a stroke, on a clip of the store, or on the timeline between strokes."""
        if "entry" in on:
            desk.chosen_id = int(on["entry"])
            yield from self._play_chosen(desk)
        elif "clip" in on and self._private:
            store = Store()
            if (clip := store.clip(str(on["clip"]))) is None:
                raise DataError("That clip is no longer in the store.")
            desk.chosen_id = None
            yield {self._parts.chosen: panel("stored", clip)}
            yield from self._play(str(store.path(clip)), Span(0, clip.duration_s), "stored", False)
        else:
            yield from self._watch(desk, float(on["time"]))

    def watch(self, desk: Desk, given: Given) -> Updates:
        yield from self._watch(desk, read_clock(given[self._parts.time]))

    def set_shot(self, desk: Desk, given: Given) -> Given:
        shot, entry = given[self._parts.shot], desk.entry()
        desk.opened().edit([entry.id], shot=None if shot == _AS_FOUND else shot or entry.shot)
        return self._card(desk.view(), desk.entry())

    def set_batter(self, desk: Desk, given: Given) -> Given:
        view = desk.view(self._parts.filter(given))
        changed = _in_scope(view, desk.entry(), given[self._parts.scope])
        # A name that only these strokes have may be respelt.
        known = [other.batter for other in view.everything if other.id not in changed]
        name = batter_name(given[self._parts.batter] or "", known)
        if name is None and len(changed) > 1:
            raise DataError("Type the batter's name. A name is cleared one stroke at a time.")
        view.shots.edit(changed, batter=name)
        return self._card(desk.view(), desk.entry())

    def set_hand(self, desk: Desk, given: Given) -> Given:
        hand = None if given[self._parts.hand] == _AS_FOUND else given[self._parts.hand]
        view = desk.view(self._parts.filter(given))
        view.shots.edit(_in_scope(view, desk.entry(), given[self._parts.scope]), hand=hand)
        return self._card(desk.view(), desk.entry())

    def set_standing(self, desk: Desk, given: Given, standing: Standing) -> Given:
        desk.opened().edit([desk.entry().id], standing=standing)
        return self._card(desk.view(), desk.entry())

    def add(self, desk: Desk, given: Given) -> Updates:
        time_s, shot = read_clock(given[self._parts.time]), given[self._parts.missed]
        if not shot:
            raise DataError("Choose which shot it was.")
        desk.chosen_id = add_stroke(desk.opened(), stroke_finder(self._live()), time_s, shot)
        yield from self._play_chosen(desk)

    def find_alike(self, desk: Desk, given: Given) -> Updates:
        view, entry, alike = desk.view(), desk.entry(), self._parts.alike
        here = alike_in_innings(view, entry)
        yield {alike: panel("alike", view, entry, here, None, self._private)}
        if self._private:
            search = alike_in_store(Store(), stroke_finder(self._live()), view, entry)
            yield {alike: panel("alike", view, entry, here, search, False)}

    def _card(self, view: View, entry: Entry) -> Given:
        parts = self._parts
        guess = entry.find.shot
        undo = [(f"Back to the model's {title(guess).lower()}", _AS_FOUND)] if guess else []
        shots = _titled(self._known_shots(view)) + undo * bool(entry.edits.shot)
        hands = [("As found", _AS_FOUND), ("Right-handed", "right"), ("Left-handed", "left")]
        names = [*dict.fromkeys(other.batter for other in view.everything if other.batter)]
        return {
            parts.chosen: panel("chosen", view, entry),
            parts.shot: gr.update(choices=shots, value=entry.shot),
            parts.batter: gr.update(choices=names, value=entry.batter),
            parts.hand: gr.update(choices=hands, value=entry.edits.hand or _AS_FOUND),
            parts.scope: THIS,
        }

    def _play_chosen(self, desk: Desk) -> Updates:
        view, entry = desk.view(), desk.entry()
        yield self._card(view, entry)
        name = f"{entry.find.contact_s:.1f}s"
        yield from self._play(str(view.shots.video()), view.spans[entry.id], name)

    def _watch(self, desk: Desk, time_s: float) -> Updates:
        shots = desk.opened()
        shots.state().check_time(time_s)
        start_s = max(0, time_s - WATCHED_S / 3)
        desk.chosen_id = None
        yield {self._parts.chosen: panel("watching", start_s), self._parts.time: clock(time_s)}
        span = Span(start_s, start_s + WATCHED_S)
        yield from self._play(str(shots.video()), span, f"{start_s:.1f}s")

    def _play(self, video: str, span: Span, name: str, sound: bool = True) -> Updates:
        with scratch().result() as folder:
            write_excerpts(video, [span], path := f"{folder}/{name}.mp4", sound, PLAYED_SIDE)
        yield {self._parts.player: path}

    def _known_shots(self, view: View) -> list[str]:
        used = (entry.shot for entry in view.everything)
        return [*dict.fromkeys([*(shot.name for shot in SHOTS), *self._live().labels, *used])]


def _in_scope(view: View, entry: Entry, scope: str) -> set[int]:
    first_s = 0 if scope == SHOWN else entry.find.contact_s
    shown = [] if scope == THIS else view.entries
    return {entry.id, *(other.id for other in shown if other.find.contact_s >= first_s)}


def _titled(shots: Iterable[str]) -> list[tuple[str, str]]:
    return [(title(shot), shot) for shot in shots]
