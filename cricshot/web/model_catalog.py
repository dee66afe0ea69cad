"""The models that a visitor may choose. A visitor names one of these, and never a path."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cricshot.errors import ModelError
from cricshot.models.bundle import ModelSource, find_bundle, named_models, shipped_models
from cricshot.models.registry import Classifier, load_model, read_model_config

ModelProvider = Callable[[], Classifier]
"""Gives the live model. It is asked for each clip, since a new one may have gone live."""
LIVE = ""
"""What stands for the live model, whichever that is by now."""
_KEPT_LOADED = 3


class ModelCatalog:
    """The models in a page's menus. This machine's own are there only on a `private` page."""

    def __init__(
        self, live: ModelProvider, also: Sequence[ModelSource] = (), private: bool = True
    ) -> None:
        self.live, self._private = live, private
        self._offered: dict[str, Path] = {}
        for folder in map(find_bundle, also):
            name = read_model_config(folder).name
            while self._folders().get(name, folder) != folder:
                name += "'"
            self._offered[name] = folder
        self._lock = threading.Lock()
        self._load = lru_cache(_KEPT_LOADED)(load_model)

    def options(self) -> list[tuple[str, str]]:
        """Each model's label and value in a menu. The live one is first."""
        live, folders = self.live(), self._folders()
        namesake = folders.get(live.name)
        if namesake and read_model_config(namesake) == live.config:
            del folders[live.name]
        first = live.name + " (served)" * (live.name in folders)
        return [(first, LIVE), *((name, name) for name in folders)]

    def labels(self, name: str | None) -> tuple[str, ...]:
        """A model's shots, without loading it."""
        return read_model_config(self._folder(name)).labels if name else self.live().labels

    def __getitem__(self, name: str | None) -> Classifier:
        if not name:
            return self.live()
        folder = self._folder(name)
        with self._lock:
            try:
                return self._load(folder)
            except ModelError as error:
                # The cause names folders on the server.
                logging.getLogger(__name__).warning("%s", error)
                raise ModelError(
                    f"{name} could not be loaded; the server's log says why. Choose another model."
                ) from error

    def _folder(self, name: str) -> Path:
        if (folder := self._folders().get(name)) is None:
            raise ModelError("That model is no longer on offer. Reload the page.")
        return folder

    def _folders(self) -> dict[str, Path]:
        if self._private:
            # A damaged history has been logged by the live model, which goes on answering.
            with suppress(ModelError):
                return self._offered | named_models()
        return self._offered | shipped_models()
