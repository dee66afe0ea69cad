"""Keeps a panel of results in step with the controls that the visitor sees.

Each change of the controls is a request with an id, which the page holds. Work for an older request
stops, and an action on a result carries the id of the request that it saw answered.
"""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import gradio as gr

from cricshot.web.rendering import CARDS
from cricshot.web.serving.job_queue import SUPERSEDED, Scheduler
from cricshot.web.serving.page import LATEST, Updates, Values

R = TypeVar("R")


@dataclass
class _Request(Generic[R]):
    asked: R | None = None
    id: str = ""
    card: str = ""
    """What stands in the place of its answer."""
    answered: bool = False


@dataclass
class _Slot(Generic[R]):
    """Holds a request. It is changed in place, so that a running job sees a newer one."""

    request: _Request[R]


class RequestTracker(Generic[R]):
    """Tracks a panel's newest request. `only` empties the panel's `outputs`, but for one card."""

    def __init__(
        self, scheduler: Scheduler, outputs: list[Any], only: Callable[[str], Values], welcome: str
    ) -> None:
        self._scheduler, self._outputs = scheduler, outputs
        self._only, self._welcome = only, welcome
        self._slot = gr.State(_Slot(_Request[R]()))
        self._shown_id = gr.Textbox(visible=False)
        self._again = scheduler.hidden_button()
        self.retry = CARDS.button("Ask again", self._again)
        """A button for a card, which repeats the request."""

    def follow(
        self,
        controls: Sequence[Any],
        read: Callable[[Values], R | None],
        answer: Callable[[R, Values], Updates],
        also: Collection[Any] = (),
    ) -> None:
        """Answer each change of the `controls`.

        `read` makes a request of their values. `answer` gets it, and the values of `also`.
        """

        def note(values: Values, event: gr.EventData) -> Values:
            slot, asked = values[self._slot], read(values)
            if asked == slot.request.asked and event.target is not self._again:
                return {self._shown_id: slot.request.id}
            card = self._welcome if asked is None else CARDS.busy("Starting")
            slot.request = _Request(asked, secrets.token_hex(8), card, answered=asked is None)
            return self._only(card) | {self._shown_id: slot.request.id}

        def wanted(values: Values) -> bool:
            return bool((request := self._shown(values)) and not request.answered)

        def run(values: Values) -> Updates:
            if (request := self._shown(values)) and request.asked is not None:
                yield from self._while_newest(values, request, answer(request.asked, values))
                request.answered = True

        def failed(values: Values) -> Values:
            if not (request := self._shown(values)):
                return {}
            request.card = CARDS.unanswered(self.retry)
            return self._only(request.card)

        # This waits in no queue, so an old answer leaves the screen at once.
        triggers = [*(control.change for control in controls), self._again.click]
        outputs = [*self._outputs, self._shown_id]
        noted = gr.on(triggers, note, {self._slot, *controls}, outputs, **LATEST)
        inputs, queue = {self._slot, self._shown_id, *also}, self._scheduler.clips
        event = partial(self._scheduler.event, again=self._again.elem_id, failed=failed)
        noted.success(**event(queue, run, inputs, self._outputs, wanted))

    def on(
        self,
        triggers: Sequence[Any],
        handler: Callable[[Values, gr.EventData], Updates],
        inputs: Collection[Any],
        trigger_mode: str = "always_last",
        repeatable: bool = True,
    ) -> None:
        """Wire an action on the answer that is shown. It is refused once another is asked for.

        The default `trigger_mode` reads the inputs late, so it suits only a change of view, which
        is dropped in silence. A visitor who is turned away may try a `repeatable` action again.
        """

        def run(values: Values, event: gr.EventData) -> Updates:
            if request := self._shown(values):
                yield from self._while_newest(values, request, handler(values, event))
            elif trigger_mode != "always_last" or not values[self._slot].request.id:
                raise gr.Error(SUPERSEDED, print_exception=False)

        scheduler, taken = self._scheduler, {self._slot, self._shown_id, *inputs}
        again = None
        if repeatable:
            button = scheduler.hidden_button()
            triggers, again = [*triggers, button.click], button.elem_id
        wiring = scheduler.event(scheduler.clips, run, taken, self._outputs, again=again)
        gr.on(triggers, **wiring | {"trigger_mode": trigger_mode})

    def _shown(self, values: Values) -> _Request[R] | None:
        """The newest request, if it is the one that was on screen."""
        request: _Request[R] = values[self._slot].request
        return request if request.id and request.id == values[self._shown_id] else None

    def _while_newest(self, values: Values, request: _Request[R], steps: Updates) -> Updates:
        slot = values[self._slot]
        for updates in steps:
            if slot.request is not request:
                break
            yield updates
            if slot.request is not request:
                break
        # The last update may have reached the page after the newer request had emptied the panel.
        while slot.request is not request:
            request = slot.request
            yield self._only(request.card)
