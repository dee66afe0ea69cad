"""One store's project on a Label Studio server, through its SDK."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel

from annotation import label_config, local_server
from cricshot.dataset.label_studio import CLIP, FPS, GUESS, MATCH, VIDEO, Task, parsed
from cricshot.dataset.store import Store, upload_name
from cricshot.errors import ServiceError
from cricshot.hub import redact_token

if TYPE_CHECKING:
    from label_studio_sdk import LabelStudio

PAGE = 100
ANNOTATORS = "annotators"
"""The store's setting for how many people label each clip."""
_UNREAD_COLUMNS = (
    f"data.{CLIP} data.{FPS} completed_at total_predictions predictions_score predictions_results "
    "predictions_model_versions annotations_results annotations_ids inner_id file_upload "
    "storage_filename created_at updated_at updated_by avg_lead_time draft_exists"
)
_HIDDEN_COLUMNS = {
    "explore": _UNREAD_COLUMNS,
    "labeling": f"{_UNREAD_COLUMNS} data.{VIDEO} data.{MATCH} data.{GUESS} id annotators "
    "cancelled_annotations",
}
_TIMEOUT_S = 120
_REFUSED_UPLOAD = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
_OUR_UPLOAD = re.compile(r"-cricshot-[0-9a-f]{16}\.mp4$")


class UploadRefusedError(ServiceError):
    """The server will not take one clip, though it may take others."""


class Prediction(BaseModel):
    """A pre-annotation's id, model and score."""

    id: int
    model_version: str | None = None
    score: float | None = None


class ServerTask(Task):
    """A task as the server lists it, with its drafts and predictions."""

    is_labeled: bool = False
    drafts: tuple[object, ...] = ()
    predictions: tuple[Prediction, ...] = ()

    @property
    def clip(self) -> str | None:
        """Its clip's id, or None for a task that somebody made in Label Studio itself."""
        return str(self.data[CLIP]) if CLIP in self.data else None

    @property
    def is_untouched(self) -> bool:
        """Whether nobody has submitted, skipped or drafted an annotation."""
        return not self.annotations and not self.drafts

    @property
    def answers(self) -> int:
        """How many people have submitted an annotation, and not skipped."""
        submitted = (a for a in self.annotations if not a.get("was_cancelled"))
        return len({str(annotation.get("completed_by")) for annotation in submitted})

    @property
    def score(self) -> float:
        """The latest prediction's score. Label Studio serves the lowest first."""
        return self.predictions[-1].score or 0 if self.predictions else 1


@dataclass(frozen=True)
class Server:
    """The address of a Label Studio server, and the token for it."""

    url: str
    token: str = field(repr=False)
    is_local: bool = False

    def refusal(self, status: int | None, body: object = None) -> ServiceError:
        """The error for a bad response, with any reason that its body gives."""
        reason = isinstance(body, dict) and (body.get("validation_errors") or body.get("detail"))
        answer = f"answered {status}{f' ({reason})' if reason else ''}."
        if status in (401, 403):
            answer = "refused the token. It may be wrong or have expired."
        return ServiceError(redact_token(f"Label Studio at {self.url} {answer}", self.token))

    def check(self, response: httpx.Response) -> None:
        """Stop at a proxy's own page, which the SDK would parse as JSON to refresh a token."""
        is_json = "json" in response.headers.get("content-type", "")
        if not is_json and response.status_code not in (HTTPStatus.NO_CONTENT, *_REFUSED_UPLOAD):
            detail = "not in JSON, so perhaps a proxy did"
            raise self.refusal(response.status_code, {"detail": detail})


def team_server() -> Server | None:
    """Return the server that LABEL_STUDIO_URL names, or None if that is not set."""
    url, token = (os.environ.get(f"LABEL_STUDIO_{n}", "").strip() for n in ("URL", "API_KEY"))
    if bool(url) != bool(token):
        raise ServiceError("Set both LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, or neither.")
    if url and not re.fullmatch(r"https?://[^\s@?#]+", url):
        raise ServiceError("LABEL_STUDIO_URL should look like https://label-studio.example.org.")
    if not (token.isascii() and token.isprintable()):
        raise ServiceError("LABEL_STUDIO_API_KEY holds a character that no token has.")
    return Server(url.rstrip("/"), token) if url else None


def find_server() -> Server:
    """Return the team's server, or else the local one."""
    if server := team_server():
        return server
    if url := local_server.address():
        return Server(url, local_server.credentials().token, is_local=True)
    raise ServiceError("Label Studio is not running. Start it with `cricshot-annotate up`.")


@contextmanager
def open_project(store: Store) -> Iterator["Project"]:
    """Find or create the store's project. Any failed request becomes a `ServiceError`."""
    from label_studio_sdk import LabelStudio
    from label_studio_sdk.core.api_error import ApiError

    server = find_server()
    hooks = {"response": [server.check]}
    try:
        with httpx.Client(
            timeout=_TIMEOUT_S, trust_env=not server.is_local, event_hooks=hooks
        ) as http:
            # A write that is tried again may happen twice. The next sync starts afresh instead.
            client = LabelStudio(
                base_url=server.url, api_key=server.token, httpx_client=http, max_retries=0
            )
            yield Project(client, http, server, store)
    except ApiError as error:
        # Its own text holds the response's headers, and a session cookie with them.
        raise server.refusal(error.status_code, error.body) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(f"Label Studio at {server.url} cannot be reached ({error}).") from None


class Project:
    """A store's project on a Label Studio server."""

    def __init__(
        self, client: "LabelStudio", http: httpx.Client, server: Server, store: Store
    ) -> None:
        self._client, self._http, self._store, self.server = client, http, store, server
        self._mark = store.id[:8]
        self._project: Any = self._find() or self._create()
        self.id: int = self._project.id
        self.address = f"{server.url}/projects/{self.id}/data"

    def shots(self) -> list[str]:
        """Return the choices of shot on the labelling screen, as they are spelt there."""
        return label_config.shots_on(self._project.label_config)

    @property
    def quorum(self) -> int:
        """How many people label each clip."""
        return int(self._project.maximum_annotations or 1)

    def update_screen(self) -> None:
        """Bring the labelling screen into step with the store's shots."""
        screen = self._project.label_config
        if not label_config.has_our_style(screen):
            self._set_up_queue_and_list(self.id)
        if (updated := label_config.updated_screen(screen, self._store.vocabulary())) != screen:
            self._update(label_config=updated)

    def set_quorum(self, annotators: int) -> None:
        """Set how many people label each clip."""
        self._store.set_setting(ANNOTATORS, str(annotators))
        self._update(maximum_annotations=annotators)

    def show_predictions_of(self, model: str) -> None:
        """Choose the model whose predictions show and sort the queue. Until then, none do."""
        if self._project.model_version != model:
            self._update(model_version=model)

    def tasks(self) -> list[ServerTask]:
        """Return every task, or raise: a task that was missed would be pushed again."""
        pages: Any = self._client.tasks.list(project=self.id, page_size=PAGE)
        tasks = {t.id: parsed(ServerTask, t.model_dump(warnings=False)) for t in pages}
        if len(tasks) != pages.response.total:
            raise ServiceError("The project's tasks changed while they were read. Sync again.")
        return list(tasks.values())

    def add_task(self, clip_id: str, video: Path, data: dict[str, Any], overlap: int) -> ServerTask:
        """Upload a clip, and make its task. An upload that is left over is tidied later."""
        # The SDK has no call that uploads a file.
        response = self._http.post(
            f"{self.server.url}/api/projects/{self.id}/import",
            params={"commit_to_project": "false"},
            headers=self._client.get_auth_headers(),
            files={"file": (upload_name(clip_id), video.read_bytes(), "video/mp4")},
        )
        if response.status_code in _REFUSED_UPLOAD:
            raise UploadRefusedError(f"The server answered {response.reason_phrase!r}.")
        if not response.is_success:
            raise self.server.refusal(response.status_code)
        answer = response.json()
        # Every edition but Community imports in the background, though it stores the file at once.
        if "import" in answer:
            answer = dict(self._client.tasks.create_many_status(self.id, answer["import"]))
        upload = self._client.files.get(answer["file_upload_ids"][0])
        data = data | {VIDEO: f"{urlsplit(self.server.url).path}/data/{upload.file}", CLIP: clip_id}
        # Not by an import, whose task might appear only after the next sync had made another.
        task = self._client.tasks.create(project=self.id, data=data, overlap=overlap)
        fields = task.model_dump(exclude_none=True, warnings=False)
        return parsed(ServerTask, {"annotations": []} | fields)

    def update_task(
        self, task: ServerTask, data: dict[str, Any], overlap: int | None = None
    ) -> ServerTask:
        """Add to a task's data, and set how many answers it takes, if either would be a change."""
        changes: dict[str, Any] = {"data": task.data | data}
        if overlap is not None:
            changes |= {"overlap": overlap, "is_labeled": task.answers >= overlap}
        if changes := {name: new for name, new in changes.items() if new != getattr(task, name)}:
            self._client.tasks.update(str(task.id), **changes)
        return task.model_copy(update=changes)

    def set_prediction(self, task: ServerTask, **prediction: Any) -> None:
        """Replace the task's last prediction, since Label Studio would keep both."""
        if task.predictions:
            self._client.predictions.update(task.predictions[-1].id, task=task.id, **prediction)
        else:
            self._client.predictions.create(task=task.id, **prediction)

    def delete_task(self, task: ServerTask) -> None:
        self._client.tasks.delete(str(task.id))

    def delete_unused_uploads(self, tasks: list[ServerTask]) -> None:
        used = {str(task.data.get(VIDEO)).rpartition("/")[2] for task in tasks}
        for upload in self._client.files.list(self.id, all_=True):
            if _OUR_UPLOAD.search(upload.file) and upload.file.rpartition("/")[2] not in used:
                self._client.files.delete(upload.id)

    def _find(self) -> Any:
        """Find it by the store's id in its title or description, so that either may be edited."""
        projects: Any = self._client.projects.list()
        marked = [p.id for p in projects if self._mark in f"{p.title} {p.description}"]
        return self._client.projects.get(min(marked)) if marked else None

    def _create(self) -> Any:
        project: Any = self._client.projects.create(
            title=f"CricShot {self._mark}",
            description=f"Which shot is it? Kept in step with the CricShot store {self._mark}.",
            label_config=label_config.labelling_screen(self._store.vocabulary().shots),
            expert_instruction=label_config.INSTRUCTIONS,
            sampling="Uncertainty sampling",
            maximum_annotations=int(self._store.setting(ANNOTATORS, "1")),
            enable_empty_annotation=False,
        )
        self._set_up_queue_and_list(project.id)
        return project

    def _set_up_queue_and_list(self, project_id: int) -> None:
        """Serve tasks that need more people first, and list tasks by what people can read."""
        self._client.projects.update(project_id, show_overlap_first=True)
        views: Any = self._client.views.list(project=project_id)
        data: Any = dict(views[0].data or {}) if views else {"title": "Clips"}
        before = data.get("hiddenColumns") or {}
        data["hiddenColumns"] = {
            mode: sorted({*before.get(mode, ()), *(f"tasks:{name}" for name in names.split())})
            for mode, names in _HIDDEN_COLUMNS.items()
        }
        if views:
            self._client.views.update(views[0].id, project=project_id, data=data)
        else:
            self._client.views.create(project=project_id, data=data)

    def _update(self, **changes: Any) -> None:
        self._client.projects.update(self.id, **changes)
        self._project = self._client.projects.get(self.id)
