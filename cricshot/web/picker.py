"""An upload box and a list of examples, of which the newer choice takes the other's place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.web import cards
from cricshot.web.events import Updates
from cricshot.web.examples import Examples
from cricshot.web.serving.turns import Turns
from cricshot.web.troubles import failure


@dataclass(frozen=True)
class Picker:
    upload: gr.File
    example: gr.Radio
    examples: Examples
    only: Callable[[str], dict[Any, Any]]
    """Empties the tab's results, but for this card."""
    show: Callable[..., Updates]
    """Takes the clip's path, its name, and the values of the tab's settings."""

    def wire(self, turns: Turns, settings: list[Any], results: list[Any]) -> None:
        upload, example = self.upload, self.example
        outputs = [*results, upload, example]
        turns.on([upload.upload, upload.clear], self._from_upload, [upload, *settings], outputs)
        turns.on([example.input], self._from_example, [example, *settings], outputs)

    def _from_upload(self, path: str | None, *settings: Any) -> Updates:
        yield {self.example: None}
        yield from self.show(path, path, *settings)

    def _from_example(self, name: str | None, *settings: Any) -> Updates:
        if name is None:
            return
        yield self.only(cards.busy("Fetching the example")) | {self.upload: None}
        try:
            path = self.examples[name]()
        except CricShotError as error:
            yield self.only(cards.verdict(failure(name, error))) | {self.example: None}
        else:
            yield from self.show(str(path), f"Example: {name}", *settings)
