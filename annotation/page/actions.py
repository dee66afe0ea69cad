"""What the page's controls do. Each action names what was on screen, and acts on nothing else."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from annotation import jobs
from cricshot.dataset.feedback import revision, settle, unsettle
from cricshot.dataset.labels import Annotation, Seconds
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError
from cricshot.models.history import return_to, roll_back
from cricshot.shots import title


class Open(BaseModel):
    """Show a clip on one of the tabs that list them."""

    do: Literal["open"]
    tab: Literal["disputes", "clips"]
    clip: str


class _OnClip(BaseModel):
    do: Literal["settle", "unsettle"]
    clip: str
    revision: int
    shot: str = ""
    hand: Literal["right", "left"] | None = None
    contact_s: Seconds | None = None

    def run(self, store: Store) -> str:
        if not (clip := store.clip(self.clip)):
            raise CricShotError("That clip has been removed.")
        if revision(store.history(clip.id)) != self.revision:
            raise CricShotError(f"The labels of {clip.name} have just changed. Look at them again.")
        if self.do == "unsettle":
            unsettle(store, clip)
            return f"The ruling on {clip.name} is undone."
        annotation = Annotation(shot=self.shot, hand=self.hand, contact_s=self.contact_s)
        return f"{clip.name} is settled: {title(settle(store, clip, annotation, 'the page'))}."


class _OnJob(BaseModel):
    do: Literal["approve", "cancel"]
    job: int

    def run(self, store: Store) -> str:
        if self.do == "approve":
            return f"{jobs.approve(self.job).model} is live."
        return f"{jobs.cancel(self.job).parent} stays live."


class _OnModel(BaseModel):
    do: Literal["roll back", "use"]
    live: str
    model: str = ""

    def run(self, store: Store) -> str:
        if self.do == "roll back":
            return f"{roll_back(self.live)} is live again."
        return_to(self.model, self.live)
        return f"{self.model} is live again."


Action = Annotated[Open | _OnClip | _OnJob | _OnModel, Field(discriminator="do")]
ACTIONS: TypeAdapter[Action] = TypeAdapter(Action)
