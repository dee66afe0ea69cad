"""'Wrong? Suggest the shot': a visitor gives a clip to the annotators' queue."""

from pathlib import Path

import gradio as gr

from cricshot.dataset.feedback import QueueFullError, suggest
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError
from cricshot.shots import NO_SHOT, SHOTS, title
from cricshot.web.events import Updates, Values
from cricshot.web.troubles import told
from cricshot.web.visit import NEWEST, still_here

CONSENT = (
    "I may share this clip. Whoever runs this page may keep it, show it to annotators, and train "
    "and share models and data sets with it."
)
_NOT_KEPT = "The clip could not be kept. Try again, or tell whoever runs this page."
THANKS = "Thank you. An annotator will look at it before the model learns from it."


class SuggestionBox:
    def __init__(self, visit: gr.State) -> None:
        with gr.Accordion(
            "Wrong? Suggest the shot", open=False, visible=False, elem_id="suggest"
        ) as self.box:
            self.shot = gr.Dropdown(label="It is", value=None, interactive=True, filterable=False)
            self.consent = gr.Checkbox(label=CONSENT)
            self.button = gr.Button("Send for review")
        self._visit, self.inputs = visit, [visit, self.shot, self.consent]
        self.outputs = [self.box, self.shot, self.consent]

    def opened(self, labels: tuple[str, ...]) -> dict[gr.blocks.Block, object]:
        """Consent is for one clip, so each new one asks again."""
        names = dict.fromkeys([*(shot.name for shot in SHOTS), *labels, NO_SHOT])
        choices = gr.update(choices=[(title(name), name) for name in names], value=None)
        return {self.box: gr.update(visible=True), self.shot: choices, self.consent: False}

    def send(self, values: Values, _: gr.EventData) -> Updates:
        path, shot = Path(still_here(values[self._visit]).path), values[self.shot]
        if not shot or not values[self.consent]:
            gr.Warning("Nothing was sent. Choose a shot, and tick the box if you agree.")
            return
        # The store decodes the clip for itself.
        NEWEST.drop()
        try:
            suggest(Store(), path, shot)
        except QueueFullError as error:
            raise gr.Error(str(error), print_exception=False) from error
        except OSError as error:
            raise gr.Error(told(error), print_exception=False) from error
        except CricShotError as error:
            # The cause names folders on the server, so it goes only to the server's log.
            raise gr.Error(_NOT_KEPT) from error
        gr.Info(THANKS)
        yield {self.consent: False}
