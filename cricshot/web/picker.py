"""The controls that choose a clip, of which the newest choice takes the others' place."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from cricshot.errors import CricShotError, DownloadError, VideoError
from cricshot.video.limits import MAX_DURATION_S, TooLongError
from cricshot.web import cards
from cricshot.web.events import PRIVATE, Values
from cricshot.web.examples import Examples
from cricshot.web.serving.scratch import scratch
from cricshot.web.serving.turns import Turns
from cricshot.web.troubles import NOT_HELD, telling, told

_TOO_LONG = (
    f"The video is longer than the limit of {MAX_DURATION_S} seconds. Trim it to one stroke, or "
    "have all its strokes found."
)
_NO_EXAMPLE = (
    "The example could not be downloaded. Check that the server can reach the internet and ask "
    "again, or upload a clip of your own."
)


@dataclass(frozen=True)
class Choice:
    """A clip as the controls name it: a visitor's file, or else an example."""

    name: str
    upload: str | None = None
    example: str = ""


class Picker:
    """Wires an upload box, a menu of examples and perhaps a webcam that are already laid out."""

    def __init__(
        self,
        upload: gr.File,
        example: gr.Radio | gr.Dropdown,
        examples: Examples,
        turns: Turns,
        webcam: gr.Video | None = None,
    ) -> None:
        self._upload, self._example, self._webcam = upload, example, webcam
        self._examples = examples
        self.controls: list[Any] = [upload, example, *([webcam] if webcam else [])]
        self._to_innings = turns.hidden_button()
        # In the browser, since a reply from the server could empty a control that was used since.
        for control in self.controls:
            others = [other for other in self.controls if other is not control]
            empty = ", ".join('""' if isinstance(o, gr.Dropdown) else "null" for o in others)
            script = f"(chosen, ...others) => chosen ? [{empty}] : others"
            control.change(None, [control, *others], others, js=script, **PRIVATE)

    def chosen(self, values: Values) -> Choice | None:
        if example := values[self._example]:
            return Choice(f"Example: {example}", example=example)
        if recording := values.get(self._webcam):
            return Choice("Webcam recording", recording)
        upload = values[self._upload]
        return Choice(Path(upload).name, str(upload)) if upload else None

    def path(self, choice: Choice) -> str:
        """The clip's file. An example is downloaded if need be."""
        if choice.upload is None:
            return str(self._examples[choice.example]())
        if not Path(choice.upload).is_file():
            raise CricShotError(NOT_HELD)
        return choice.upload

    def refusal(self, choice: Choice, error: CricShotError, retry: str) -> str:
        """The card for a clip that got no answer, with a button for what to do next."""
        if isinstance(error, TooLongError):
            scan = cards.button("Find its strokes in the Innings tab", self._to_innings)
            return cards.refusal(choice.name, _TOO_LONG, scan)
        if isinstance(error, DownloadError) and choice.example:
            logging.getLogger(__name__).warning("%s", error)
            return cards.refusal(choice.name, _NO_EXAMPLE, retry)
        if isinstance(error, VideoError):
            return cards.refusal(choice.name, told(error), cards.ANOTHER_CLIP)
        return cards.refusal(choice.name, told(error), retry)

    def offer_innings(self, tabs: gr.Tabs, innings: gr.Tab, box: gr.File) -> None:
        """Lets a refusal move its video to the Innings tab's upload `box`."""

        def move(values: Values) -> Values:
            if (choice := self.chosen(values)) is None:
                return {box: gr.skip()}
            with telling():
                path = self.path(choice)
                # The Innings tab deletes what it is given, once it has its own copy.
                if choice.example:
                    with scratch().result() as folder:
                        path = shutil.copy(path, str(folder))
            emptied = {c: "" if isinstance(c, gr.Dropdown) else None for c in self.controls}
            return emptied | {box: path, tabs: gr.update(selected=innings.id)}

        outputs = [*self.controls, box, tabs]
        self._to_innings.click(move, {*self.controls}, outputs, show_progress="hidden", **PRIVATE)
