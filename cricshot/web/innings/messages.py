"""What the tab's panels send with an event: the ids of what was on screen, and what was typed."""

from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from cricshot.analysis import Hand
from cricshot.errors import DataError
from cricshot.innings.entries import EntryKind

Scope = Literal["this", "onwards", "shown"]
M = TypeVar("M", bound=BaseModel)


class OnList(BaseModel):
    # A script reads ``data-list-id`` as ``listId``.
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)

    list_id: str


class Click(OnList):
    """A click on a stroke, on a clip of the store, or on the timeline between strokes."""

    ticket: int
    """The click's number. The card stays locked until it has been drawn for the latest."""
    entry: int | None = None
    clip: str | None = None
    time: float = 0


class OnStroke(OnList):
    stroke: int


class NewStanding(OnStroke):
    standing: EntryKind


class Form(OnStroke):
    """The fields of a stroke's card, and what they held when it was drawn. Empty is unset."""

    ticket: int
    """Numbered with the clicks, so that the card stays locked until the reply."""
    shot: str
    confirmed: str = ""
    """The model's guess, if it was ticked as right."""
    batter: str
    hand: Hand | Literal[""]
    batter_scope: Scope
    hand_scope: Scope
    seen_shot: str
    seen_batter: str
    seen_hand: str
    shown: list[int]
    """The strokes in the table."""


class Step(BaseModel):
    """A press of an undo button, with the number of the step that the button named."""

    step: int


def read_message(kind: type[M], data: object) -> M:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise DataError("The page is out of date. Reload it, and try again.") from error
