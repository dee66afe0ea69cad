"""Which control of the Innings tab does what."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gradio as gr
from pydantic import BaseModel

from cricshot.reports.export_folder import LISTS
from cricshot.web.choices import Live
from cricshot.web.events import PRIVATE, Updates
from cricshot.web.innings.correcting import Correcting
from cricshot.web.innings.desk import Desk, Given
from cricshot.web.innings.messages import (
    Click,
    Form,
    NewStanding,
    OnList,
    OnStroke,
    Step,
    read_message,
)
from cricshot.web.innings.parts import Parts
from cricshot.web.innings.review import Review
from cricshot.web.innings.scanning import Scanning
from cricshot.web.innings.sending import Sending
from cricshot.web.serving.limits import KEPT_S
from cricshot.web.serving.line import Line
from cricshot.web.serving.turns import Turns
from cricshot.web.troubles import telling

_LATEST: dict[str, Any] = {"trigger_mode": "always_last"}
_IN_ORDER: dict[str, Any] = {"concurrency_id": "innings", "trigger_mode": "multiple"}
"""Quick steps take turns, so that an older drawing never arrives after a newer one."""


def add_innings_tab(tab: gr.Tab, live: Live, private: bool, turns: Turns) -> None:
    """Only a `private` page keeps its scans, and reaches the store."""
    held = gr.State(
        time_to_live=None if private else KEPT_S, delete_callback=lambda desk: desk and desk.close()
    )
    parts = Parts(private)
    scanning, review, sending = Scanning(parts, live), Review(parts, live, private), Sending(parts)
    correcting = Correcting(parts, live)
    components = (p for p in vars(parts).values() if isinstance(p, gr.components.Component))
    # Each event that may write a state reports its change, so most must not name `asked`.
    outputs = {held, *components} - {parts.asked}

    def innings(given: Given, _: gr.EventData) -> str | None:
        return given[held].shots.id if given[held] and given[held].shots else None

    def step(
        handler: Callable[..., Any],
        *inputs: Any,
        message: type[BaseModel] | None = None,
        also: Sequence[Any] = (),
        line: Line | None = None,
        wanted: Callable[..., bool] = lambda *_: True,
        **options: Any,
    ) -> dict[str, Any]:
        """The arguments of an event whose handler takes the desk, the inputs and any `message`."""

        def run(given: Given, event: gr.EventData) -> Updates:
            desk = given[held] or Desk(private)
            with telling():
                sent = [read_message(message, event._data)] if message else []
                result = handler(desk, given, *sent)
                for updates in [result] if isinstance(result, dict) else result:
                    # Being given back is what keeps a visitor's desk for another while.
                    yield updates | {held: desk if desk.shots else gr.skip()}
            yield {held: gr.skip()}

        taken, made = {held, *inputs}, {*outputs, *also}
        if line:
            return turns.event(line, run, taken, made, wanted, about=innings) | options
        wiring = {"fn": run, "inputs": taken, "outputs": made}
        return wiring | {"show_progress": "hidden"} | PRIVATE | options

    draw = step(review.draw, *parts.filters, **_IN_ORDER | _LATEST)
    play = step(review.play, **_LATEST)

    def then_draw(triggers: Sequence[Any], *how: Any, **options: Any) -> Any:
        return gr.on(triggers, **step(*how, **options)).then(**draw)

    def correct(listen: Any, handler: Callable[..., Given], message: type[BaseModel]) -> None:
        """The list is drawn in the same step, so the news of a change never comes before it."""

        def drawn(desk: Desk, given: Given, sent: BaseModel) -> Given:
            updates = handler(desk, given, sent)
            return updates | review.draw(desk, given, updates.get(parts.batters))

        listen(**step(drawn, *parts.filters, message=message, **_IN_ORDER)).failure(**draw)

    def scan_wanted(given: Given, _: gr.EventData) -> bool:
        return bool(given[held]) and not given[held].stop.is_set()

    then_draw([tab.select], lambda desk, _: scanning.list_saved(desk))
    # Not on `upload`, which is silent when another tab puts a file in the box.
    then_draw([parts.upload.change], scanning.open_upload, parts.upload, also=[parts.asked])
    gr.on([parts.resume.click, parts.again.click], **step(scanning.ask, also=[parts.asked]))
    scanned = parts.asked.change(
        **step(scanning.scan, line=turns.scans, wanted=scan_wanted, trigger_mode="multiple")
    )
    scanned.then(**draw)
    # One that was turned away is shown as stopped, so that Resume asks again.
    scanned.failure(**step(scanning.cancel))
    then_draw([parts.saved.change], scanning.open_saved, parts.saved, **_IN_ORDER | _LATEST)
    then_draw([parts.forget.submit], scanning.forget, message=OnList, **_IN_ORDER)
    then_draw([parts.notice.submit], scanning.restore, message=Step, **_IN_ORDER)
    parts.cancel.click(**step(scanning.cancel))
    changes = [part.change for part in (parts.found, *parts.filters)]
    gr.on([*changes, parts.timeline.focus], **draw)

    clicks = [part.click for part in (parts.timeline, parts.table, parts.alike)]
    click = step(review.click, *parts.filters, message=Click, **_IN_ORDER | _LATEST)
    watch = step(review.watch, parts.time, **_IN_ORDER | _LATEST)
    gr.on(clicks, **click).success(**play)
    gr.on([parts.watch.click, parts.time.submit], **watch).success(**play)
    correct(parts.chosen.submit, correcting.save, Form)
    correct(parts.chosen.edit, correcting.set_standing, NewStanding)
    correct(parts.done.submit, correcting.undo, Step)
    added = parts.add.click(
        **step(review.add, parts.time, parts.missed, line=turns.clips, trigger_mode="once")
    )
    added.success(**draw).then(**play)
    parts.chosen.select(**step(review.find_alike, message=OnStroke, line=turns.clips))

    slow: dict[str, Any] = {"line": turns.cuts, "trigger_mode": "once"}
    slow |= {"show_progress": "full", "show_progress_on": parts.file}
    for button, name in parts.exports.items():
        options = {} if name in LISTS else slow
        button.click(**step(partial(sending.export, name=name), *parts.filters, **options))
    if private:
        parts.send_checked.click(**step(sending.send_checked, *parts.filters, **slow))
        parts.send_unsure.click(**step(sending.send_unsure, *parts.filters, **slow))
