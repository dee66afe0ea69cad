"""Saving a stroke's corrections, and undoing them."""

from collections.abc import Iterator

from cricshot.errors import DataError
from cricshot.innings.entries import UNNAMED, Change, Entry, batter_name
from cricshot.innings.shot_list import ConflictError
from cricshot.innings.view import ShotListView
from cricshot.shots import title
from cricshot.web.choices import Live
from cricshot.web.innings.desk import Desk, Done, Given
from cricshot.web.innings.messages import Form, NewStanding, Scope, Step
from cricshot.web.innings.parts import Parts, panel
from cricshot.web.innings.review import known_shots
from cricshot.wording import clock, counted

_STANDINGS = {"stroke": "Counted the", "replay": "Marked as a replay the", "deleted": "Deleted the"}
_NOTHING = "Nothing was changed. To confirm the model's guess, tick it and save."


class Correcting:
    def __init__(self, parts: Parts, live: Live) -> None:
        self._parts, self._live = parts, live

    def save(self, desk: Desk, given: Given, form: Form) -> Given:
        """Save the fields that were changed, so that no other page's correction is written over."""
        desk.ticket = form.ticket
        view = ShotListView.of(desk.opened(form.list_id))
        entry, shot = view.entry(form.stroke), form.shot or form.confirmed or None
        if shot not in (*known_shots(view, self._live), *[None] * bool(entry.prediction.shot)):
            raise DataError("Choose which shot it is.")
        named = _in_scope(view, entry, form.batter_scope, form.shown)
        # A name that only these strokes have may be respelt.
        name = batter_name(form.batter, (e.batter for e in view.everything if e not in named))
        if name is None and form.batter_scope != "this":
            raise DataError("Type the batter's name. A name is cleared one stroke at a time.")
        # "As found" clears other strokes' hands only if it was chosen, and not just left.
        hand_scope = form.hand_scope if form.hand or form.seen_hand else "this"
        handed = _in_scope(view, entry, hand_scope, form.shown)
        changes = [
            *_changes([entry], entry, "shot", form.seen_shot, shot),
            *_changes(named, entry, "batter", form.seen_batter, name),
            *_changes(handed, entry, "hand", form.seen_hand, form.hand or None),
        ]
        if desk.chosen == entry.id:
            desk.choose(entry.id)
        if not changes:
            return self._tell(desk, _NOTHING)
        made = view.shots.apply(changes)
        text = f"Saved {'; '.join(_in_words(view, made))}."
        return self._record(desk, text, made) | self._follow_names(desk, given, made)

    def set_standing(self, desk: Desk, given: Given, asked: NewStanding) -> Given:
        view = ShotListView.of(desk.opened(asked.list_id))
        entry = view.entry(asked.stroke)
        change = Change(entry.id, "standing", entry.edits.standing, asked.standing)
        text = f"{_STANDINGS[asked.standing]} stroke at {clock(entry.contact_s)}."
        return self._record(desk, text, view.shots.apply([change]))

    def undo(self, desk: Desk, given: Given, on: Step) -> Given:
        if not desk.history or desk.history[-1].number != on.step:
            return {}
        shots, done = desk.opened(), desk.history[-1]
        try:
            made = shots.apply(change.undone() for change in done.changes)
        except ConflictError as error:
            text, made = str(error), []
        else:
            text = f"Undid “{done.text}”"
        desk.history.pop()
        return self._tell(desk, text) | self._follow_names(desk, given, made)

    def _follow_names(self, desk: Desk, given: Given, made: list[Change]) -> Given:
        """The filter follows a batter whose shown strokes have all been given another name."""
        chosen = self._parts.filter(given)
        left = {entry.batter for entry in desk.view(chosen).entries}
        renamed = {c.before: c.after or UNNAMED for c in made if c.field == "batter"}
        names = [name if name in left else renamed.get(name, name) for name in chosen.batters]
        changed = names != list(chosen.batters)
        return {self._parts.batters: list(dict.fromkeys(names))} if changed else {}

    def _record(self, desk: Desk, text: str, made: list[Change]) -> Given:
        """A second press makes no change, and so leaves the first one's undo in place."""
        if not made:
            return {}
        desk.history.append(Done(next(desk.serials), text, made))
        return self._tell(desk, text)

    def _tell(self, desk: Desk, text: str) -> Given:
        return {self._parts.done: panel("done", text, desk.history[-1] if desk.history else None)}


def _in_scope(view: ShotListView, entry: Entry, scope: Scope, shown_ids: list[int]) -> list[Entry]:
    shown = [other for other in view.everything if other.id in shown_ids]
    later = [other for other in shown if other.contact_s > entry.contact_s]
    return {"this": [entry], "onwards": [entry, *later], "shown": shown}[scope]


def _changes(
    entries: list[Entry], on_card: Entry, field: str, seen: str, value: str | None
) -> Iterator[Change]:
    for entry in entries:
        before = (seen or None) if entry is on_card else getattr(entry.edits, field)
        if before != value:
            yield Change(entry.id, field, before, value)


def _in_words(view: ShotListView, made: list[Change]) -> Iterator[str]:
    for field, value in dict.fromkeys((change.field, change.after) for change in made):
        first, *rest = (change.entry_id for change in made if change.field == field)
        when = clock(view.entry(first).contact_s)
        where = f"for {counted(1 + len(rest), 'stroke')}" if rest else f"at {when}"
        if value is None:
            yield f"{'no name' if field == 'batter' else f'the {field} as found'} {where}"
        else:
            words = {"shot": title(value).lower(), "batter": value, "hand": f"{value}-handed"}
            yield f"{words[field]} {where}"
