"""The models that a visitor may choose. A visitor names one of these, and never a path."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from cricshot.classifier import Classifier, load_classifier
from cricshot.errors import ModelError
from cricshot.models.bundle import ModelSource, find_bundle, named_models
from cricshot.models.papers.bundle import read_any_config

Live = Callable[[], Classifier]
"""Asked for each clip, since a new model may have gone live."""
LIVE = ""
"""What stands for the live model, whichever that is by now."""
_KEPT_LOADED = 3


class Choices:
    def __init__(self, live: Live, offered: Sequence[ModelSource] = ()) -> None:
        self.live = live
        self._offered: dict[str, Path] = {}
        for folder in map(find_bundle, offered):
            name = read_any_config(folder).name
            while (named_models() | self._offered).get(name, folder) != folder:
                name += "'"
            self._offered[name] = folder
        self._lock = threading.Lock()
        self._load = lru_cache(_KEPT_LOADED)(load_classifier)

    def options(self) -> list[tuple[str, str]]:
        """What each is called on the page, and what stands for it. The live one is first."""
        live = self.live().name
        others = [name for name in self._folders() if name != live or name in self._offered]
        return [(live, LIVE), *((name, name) for name in others)]

    def __getitem__(self, name: str | None) -> Classifier:
        if not name:
            return self.live()
        if (folder := self._folders().get(name)) is None:
            raise ModelError("That model is no longer on offer. Reload the page.")
        with self._lock:
            try:
                return self._load(folder)
            except ModelError as error:
                # The cause names folders on the server.
                logging.getLogger(__name__).warning("%s", error)
                raise ModelError(
                    f"{name} could not be loaded; the server's log says why."
                ) from error

    def _folders(self) -> dict[str, Path]:
        return self._offered | named_models()
