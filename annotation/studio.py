"""One store's project on a Label Studio server, through its SDK."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError
from pydantic import BaseModel

from annotation import local_server
from annotation.screen import INSTRUCTIONS, labelling_screen, shots_on, with_shots
from cricshot.dataset.store import Store
from cricshot.dataset.studio_format import CLIP, FPS, VIDEO, Task, parsed
from cricshot.errors import ServiceError
from cricshot.hub import hidden

PAGE = 100
ANNOTATORS = "annotators"
"""The store's setting for how many people label each clip."""
_TIMEOUT_S = 120
_OUR_UPLOAD = re.compile(r"-cricshot-[0-9a-f]{16}\.mp4$")


class UploadRefusedError(ServiceError):
    """The server will not take one clip, though it may take others."""


class Prediction(BaseModel):
    id: int
    model_version: str | None = None
    score: float | None = None


class LiveTask(Task):
    is_labeled: bool = False
    drafts: tuple[object, ...] = ()
    predictions: tuple[Prediction, ...] = ()

    @property
    def clip(self) -> str | None:
        """None for a task that somebody made in Label Studio itself."""
        return str(self.data[CLIP]) if CLIP in self.data else None

    @property
    def is_untouched(self) -> bool:
        return not self.annotations and not self.drafts


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)
    is_local: bool = False


def team_server() -> Server | None:
    url, token = (os.environ.get(f"LABEL_STUDIO_{n}", "").strip() for n in ("URL", "API_KEY"))
    if bool(url) != bool(token):
        raise ServiceError("Set both LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, or neither.")
    if url and not re.fullmatch(r"https?://[^\s@?#]+", url):
        raise ServiceError("LABEL_STUDIO_URL should look like https://label-studio.example.org.")
    if not (token.isascii() and token.isprintable()):
        raise ServiceError("LABEL_STUDIO_API_KEY holds a character that no token has.")
    return Server(url.rstrip("/"), token) if url else None


def find_server() -> Server:
    if server := team_server():
        return server
    if url := local_server.address():
        return Server(url, local_server.credentials().token, is_local=True)
    raise ServiceError("Label Studio is not running. Start it with `cricshot-annotate up`.")


@contextmanager
def open_project(store: Store) -> Iterator["Project"]:
    """Creates the project if it is not there. Any failed request becomes a `ServiceError`."""
    server = find_server()
    try:
        with httpx.Client(timeout=_TIMEOUT_S, trust_env=not server.is_local) as http:
            # A write that is tried again may happen twice. The next sync starts afresh instead.
            client = LabelStudio(
                base_url=server.url, api_key=server.token, httpx_client=http, max_retries=0
            )
            yield Project(client, http, server.url, store)
    except ApiError as error:
        # Its own text holds the response's headers, and a session cookie with them.
        refusal = _refusal(server, error.status_code, error.body)
        raise ServiceError(hidden(refusal, server.token)) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(f"Label Studio at {server.url} cannot be reached ({error}).") from None


class Project:
    def __init__(self, client: LabelStudio, http: httpx.Client, url: str, store: Store) -> None:
        self._client, self._http, self._url, self._store = client, http, url, store
        self._project: Any = self._found() or self._created()
        self.id: int = self._project.id
        self.address = f"{url}/projects/{self.id}/data"

    def shots(self) -> list[str]:
        return shots_on(self._project.label_config)

    def offer_every_shot(self) -> None:
        vocabulary = self._store.vocabulary()
        offered = {vocabulary.find(text) for text in self.shots()}
        if missing := [shot for shot in vocabulary.shots if shot.name not in offered]:
            self._update(label_config=with_shots(self._project.label_config, missing))

    def ask_for(self, annotators: int) -> None:
        """So many people label each clip."""
        self._store.set_setting(ANNOTATORS, str(annotators))
        self._update(maximum_annotations=annotators)

    def show_predictions_of(self, model: str) -> None:
        """Until this is set, they neither show nor sort the queue."""
        if self._project.model_version != model:
            self._update(model_version=model)

    def tasks(self) -> list[LiveTask]:
        """All of them, or an error: a task that was missed would be pushed again."""
        pages: Any = self._client.tasks.list(project=self.id, page_size=PAGE)
        tasks = {t.id: parsed(LiveTask, t.model_dump(warnings=False)) for t in pages}
        if len(tasks) != pages.response.total:
            raise ServiceError("The project's tasks changed while they were read. Sync again.")
        return list(tasks.values())

    def add_task(self, clip_id: str, video: Path, fps: float, prediction: dict[str, Any]) -> None:
        """The task appears whole, or not at all. An upload that is left over is tidied later."""
        # The SDK has no call that uploads a file.
        response = self._http.post(
            f"{self._url}/api/projects/{self.id}/import",
            params={"commit_to_project": "false"},
            headers=self._client.get_auth_headers(),
            files={"file": (f"cricshot-{clip_id[:16]}.mp4", video.read_bytes(), "video/mp4")},
        )
        if response.status_code in (400, 413):
            raise UploadRefusedError(f"The server answered {response.reason_phrase!r}.")
        if not response.is_success:
            raise ApiError(status_code=response.status_code, body=response.reason_phrase)
        upload = self._client.files.get(response.json()["file_upload_ids"][0])
        data = {VIDEO: f"{urlsplit(self._url).path}/data/{upload.file}", FPS: fps, CLIP: clip_id}
        task: Any = {"data": data, "predictions": [prediction]}
        self._client.projects.import_tasks(self.id, request=[task])

    def set_prediction(self, task: LiveTask, prediction: dict[str, Any]) -> None:
        """In place of the task's last one, since Label Studio would keep both."""
        if task.predictions:
            self._client.predictions.update(task.predictions[-1].id, task=task.id, **prediction)
        else:
            self._client.predictions.create(task=task.id, **prediction)

    def delete_task(self, task: LiveTask) -> None:
        self._client.tasks.delete(str(task.id))

    def delete_unused_uploads(self, tasks: list[LiveTask]) -> None:
        used = {str(task.data.get(VIDEO)).rpartition("/")[2] for task in tasks}
        for upload in self._client.files.list(self.id, all_=True):
            if _OUR_UPLOAD.search(upload.file) and upload.file.rpartition("/")[2] not in used:
                self._client.files.delete(upload.id)

    @property
    def _mark(self) -> str:
        return self._store.id[:8]

    def _found(self) -> Any:
        """By a mark in its title or its description, so that either may be edited."""
        projects: Any = self._client.projects.list()
        marked = [p.id for p in projects if self._mark in f"{p.title} {p.description}"]
        return self._client.projects.get(min(marked)) if marked else None

    def _created(self) -> Any:
        return self._client.projects.create(
            title=f"CricShot {self._mark}",
            description=f"Which shot is it? Kept in step with the CricShot store {self._mark}.",
            label_config=labelling_screen(self._store.vocabulary().shots),
            expert_instruction=INSTRUCTIONS,
            sampling="Uncertainty sampling",
            maximum_annotations=int(self._store.setting(ANNOTATORS, "1")),
            enable_empty_annotation=False,
        )

    def _update(self, **changes: Any) -> None:
        self._client.projects.update(self.id, **changes)
        self._project = self._client.projects.get(self.id)


def _refusal(server: Server, status: int | None, body: object) -> str:
    if status in (401, 403):
        return f"Label Studio at {server.url} refused the token. It may be wrong or have expired."
    detail = (body.get("validation_errors") or body.get("detail")) if isinstance(body, dict) else ""
    return f"Label Studio at {server.url} answered {status}{f' ({detail})' if detail else ''}."
