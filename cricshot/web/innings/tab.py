"""Which control of the Innings tab does what."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gradio as gr

from cricshot.innings.entries import Standing
from cricshot.reports.innings.folder import LISTS
from cricshot.web.choices import Live
from cricshot.web.events import PRIVATE, Updates
from cricshot.web.innings.desk import Desk, Given
from cricshot.web.innings.parts import Parts
from cricshot.web.innings.review import Review
from cricshot.web.innings.scanning import Scanning
from cricshot.web.innings.sending import Sending
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.line import Line
from cricshot.web.serving.turns import Turns
from cricshot.web.troubles import telling

_LATEST: dict[str, Any] = {"trigger_mode": "always_last"}


def add_innings_tab(tab: gr.Tab, live: Live, private: bool, turns: Turns) -> None:
    """Only a `private` page keeps its scans, and reaches the store."""
    held = gr.State(
        time_to_live=None if private else KEPT_S, delete_callback=lambda desk: desk and desk.close()
    )
    parts = Parts(private)
    scanning, review, sending = Scanning(parts, live), Review(parts, live, private), Sending(parts)
    outputs = {
        part for part in vars(parts).values() if isinstance(part, gr.components.Component)
    } | {held}

    def innings(given: Given, _: gr.EventData) -> str | None:
        return given[held].shots.id if given[held] and given[held].shots else None

    def step(
        handler: Callable[..., Any],
        *inputs: Any,
        line: Line | None = None,
        wanted: Callable[..., bool] = lambda *_: True,
        **options: Any,
    ) -> dict[str, Any]:
        """The arguments of an event whose handler takes the desk and the inputs' values."""

        def run(given: Given, event: gr.EventData) -> Updates:
            desk = given[held] or Desk(private)
            clicked = [event._data] if handler == review.click else []
            with telling():
                result = handler(desk, given, *clicked)
                for updates in [result] if isinstance(result, dict) else result:
                    # Being given back is what keeps a visitor's desk for another while.
                    yield updates | {held: desk if desk.shots else gr.skip()}

        if line:
            return turns.event(line, run, {held, *inputs}, outputs, wanted, about=innings) | options
        wiring = {"fn": run, "inputs": {held, *inputs}, "outputs": outputs}
        return wiring | {"show_progress": "hidden"} | PRIVATE | options

    draw = step(review.draw, *parts.filters, **_LATEST)

    def then_draw(triggers: Sequence[Any], *how: Any, **options: Any) -> Any:
        return gr.on(triggers, **step(*how, **options)).then(**draw)

    def scan_wanted(given: Given, _: gr.EventData) -> bool:
        return bool(given[held]) and not given[held].stop.is_set()

    scan = step(scanning.scan, line=turns.scans, wanted=scan_wanted, trigger_mode="multiple")
    tab.select(**step(lambda desk, _: scanning.list_saved(desk)))
    opened = parts.upload.upload(**step(scanning.open_upload, parts.upload))
    for asked in (
        opened.success(**step(partial(scanning.ask, again=False))).success(**draw),
        gr.on([parts.resume.click, parts.again.click], **step(partial(scanning.ask, again=True))),
    ):
        scanned = asked.success(**scan)
        scanned.then(**draw)
        # One that was turned away is shown as stopped, so that Resume asks again.
        scanned.failure(**step(scanning.cancel))
    then_draw([parts.saved.change], scanning.open_saved, parts.saved)
    then_draw([parts.forget.click], scanning.forget)
    parts.cancel.click(**step(scanning.cancel))
    gr.on([parts.found.change, *(part.change for part in parts.filters)], **draw)

    clicks = [part.click for part in (parts.timeline, parts.table, parts.alike)]
    gr.on(clicks, **step(review.click, **_LATEST))
    gr.on([parts.watch.click, parts.time.submit], **step(review.watch, parts.time, **_LATEST))
    then_draw([parts.set_shot.click], review.set_shot, parts.shot)
    scope = (parts.scope, *parts.filters)
    then_draw([parts.set_batter.click], review.set_batter, parts.batter, *scope)
    then_draw([parts.set_hand.click], review.set_hand, parts.hand, *scope)
    standings: dict[Standing, gr.Button] = {
        "stroke": parts.as_stroke,
        "replay": parts.as_replay,
        "deleted": parts.delete,
    }
    for standing, button in standings.items():
        then_draw([button.click], partial(review.set_standing, standing=standing))
    then_draw([parts.add.click], review.add, parts.time, parts.missed, line=turns.clips)
    parts.find_alike.click(**step(review.find_alike, line=turns.clips))

    slow: dict[str, Any] = {"line": turns.cuts, "trigger_mode": "once"}
    slow |= {"show_progress": "full", "show_progress_on": parts.file}
    for button, name in parts.exports.items():
        options = {} if name in LISTS else slow
        button.click(**step(partial(sending.export, name=name), *parts.filters, **options))
    if private:
        parts.send_checked.click(**step(sending.send_checked, **slow))
        parts.send_unsure.click(**step(sending.send_unsure, **slow))
