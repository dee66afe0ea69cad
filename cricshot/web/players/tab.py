"""The Players tab: filing a session on the left, and a player's page on the right."""

import datetime
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from cricshot.errors import CricShotError, DataError
from cricshot.innings.names import UNNAMED
from cricshot.innings.shot_list import Library
from cricshot.innings.view import ShotListView, by_batter
from cricshot.pipeline import stroke_finder
from cricshot.players.dates import read_date
from cricshot.players.deleting import delete_filed
from cricshot.players.export import write_export
from cricshot.players.filing import Filing, FilingOptions
from cricshot.players.measuring import measure_filed
from cricshot.players.profile import Profile
from cricshot.players.roster import GoneError, PlayerRow, Roster
from cricshot.players.sources import Source
from cricshot.players.strokes import Filming
from cricshot.reports.feedback_card import LONGEST_NOTE
from cricshot.shots import SHOTS, title
from cricshot.web.corrections import CHOICES, read_choice
from cricshot.web.inputs import Demo
from cricshot.web.players.panels import LEFT_OUT, PANELS, Message, panel
from cricshot.web.rendering import CARDS, menu
from cricshot.web.serving.page import LATEST, QUIET, Updates, Values, error_message, showing_errors
from cricshot.web.serving.storage import temp_storage
from cricshot.web.technique import feedback_card
from cricshot.wording import clock, counted

_IN_ORDER: dict[str, Any] = QUIET | {"concurrency_id": "players", "trigger_mode": "multiple"}
_FIND = ("Work it out", "")
_NOT_IN_A_FILE_NAME, _LONGEST_FILE_NAME = re.compile(r'[\s<>:"/\\|?*.%#]+'), 40
_menu = partial(menu, value="", min_width=170)


def add_players(demo: Demo) -> None:
    """Add the tab to a private page. Any other gets neither it nor its events."""
    if demo.page.private:
        with gr.Tab("Players") as tab:
            PlayersTab(demo, tab)


class PlayersTab:
    """Lays the tab out and answers it. The roster is not opened until the tab is."""

    def __init__(self, demo: Demo, tab: gr.Tab) -> None:
        self._catalog = demo.catalog
        self._stop = threading.Event()
        self._exports: dict[int | None, list[Path]] = defaultdict(list)
        """The downloads that have been made of each player, which must go when they do."""
        self._shown = gr.State((0, None))
        """The id of the player on screen, and the date of the session."""
        with gr.Row(elem_id="players"):
            with gr.Column(min_width=300, elem_id="filing"):
                self._add_form()
            with gr.Column(scale=2, min_width=320, elem_classes="innings"):
                self._status = panel("filing-status")
                self._overview = panel("player", PANELS.overview([], None))
                self._card = panel("player-card")
                self._figures = panel("player-figures")
                self._download = gr.File(label="Ready to download", elem_id="player-export")
        self._wire(demo, tab)

    def _add_form(self) -> None:
        self._name = gr.Textbox(label="Player", placeholder="A name, new or known", max_lines=1)
        self._clips = gr.File(label="Their clips or videos", file_count="multiple", height=150)
        self._scan = _menu([("None", "")], label="Or a scan or a live session", elem_id="file-scan")
        self._batter = _menu(
            [("", "")], label="Whose strokes", elem_id="file-batter", visible=False
        )
        with gr.Accordion("Date, shot and filming", open=False):
            hint = f"The video's own, or such as {datetime.date.today()}"
            self._date = gr.Textbox(label="Date", placeholder=hint, max_lines=1)
            with gr.Row():
                shots = [_FIND, *((title(shot.name), shot.name) for shot in SHOTS)]
                self._shot = _menu(shots, label="Every stroke is a")
                self._filming = {n: _menu(c, label=label) for n, (label, c) in CHOICES.items()}
        self._file = gr.Button("File and measure", variant="primary")

    def _wire(self, demo: Demo, tab: gr.Tab) -> None:
        scheduler, panels = demo.scheduler, [self._overview, self._card, self._figures]
        page = [self._shown, self._status, *panels, self._download]
        tab.select(self._open, self._shown, [*page, self._scan], **_IN_ORDER)
        self._scan.change(self._offer_batters, self._scan, self._batter, **LATEST)
        gr.on([p.submit for p in panels], self._act, self._shown, [*page, self._name], **_IN_ORDER)
        self._card.input(self._keep_note, self._shown, self._figures, **_IN_ORDER)
        self._figures.download(self._export, None, self._download, **QUIET)
        self._status.stop(self._stop.set, **QUIET)

        form = {self._name, self._clips, self._scan, self._batter, self._date, self._shot}
        inputs = {*form, *self._filming.values()}
        once: dict[str, Any] = {"trigger_mode": "once"}
        each: dict[str, Any] = {"trigger_mode": "multiple"}
        outputs = [*page, self._clips, self._scan, self._date, self._shot, *self._filming.values()]
        self._file.click(**scheduler.event(scheduler.scans, self._run_form, inputs, outputs) | once)
        rest = scheduler.event(scheduler.scans, self._measure_rest, {self._shown}, page)
        self._overview.retry(**rest | once)
        card = scheduler.event(scheduler.clips, self._open_card, {self._shown}, [self._card])
        self._overview.select(**card | each)

    def _draw(self, player_id: int | None, date: datetime.date | None = None) -> Values:
        """Draw a player's page at one session, or at the latest. A deleted player leaves none."""
        roster, profile, pictures = Roster(), None, []
        with suppress(GoneError):
            profile = Profile.of(roster, roster.player(player_id or 0))
            date = date if date in profile.sessions else max(profile.sessions)
            pictures = [(stroke, roster.picture(stroke)) for stroke in profile.sessions[date]]
        players = roster.players()
        return {
            self._shown: (player_id, date),
            self._overview: PANELS.overview(players, profile, date, pictures),
            self._figures: PANELS.figures(players, profile, date) if profile else "",
            self._card: "",
            self._download: None,
        }

    def _open(self, shown: tuple[int, datetime.date | None]) -> Values:
        with showing_errors():
            states = Library().lists().items()
            scans = [(f"{s.name} ({clock(s.duration_s, 0)})", list_id) for list_id, s in states]
            return self._draw(*shown) | {self._scan: gr.update(choices=[("None", ""), *scans])}

    def _offer_batters(self, list_id: str | None) -> Any:
        """The menu is shown only for a scan that names its batters."""
        with showing_errors():
            shots = Library().get(list_id)
            batters = by_batter(ShotListView.of(shots).counted) if shots else {}
        named = [(f"{name} ({counted(len(s), 'stroke')})", name) for name, s in batters.items()]
        choices = [("The batter of the player's name", ""), *named]
        return gr.update(choices=choices, value="", visible=bool({*batters} - {UNNAMED}))

    def _run_form(self, values: Values) -> Updates:
        uploads = [Path(upload) for upload in values[self._clips] or ()]
        shots = Library().get(values[self._scan])
        sources: list[Source] = [*uploads, ShotListView.of(shots)] if shots else [*uploads]
        if not sources:
            raise DataError("Give the player's clips, or choose a scan.")
        filming = (read_choice(name, values[part]) for name, part in self._filming.items())
        options = FilingOptions(
            read_date(typed) if (typed := (values[self._date] or "").strip()) else None,
            values[self._batter] if shots else None,
            values[self._shot],
            Filming(**{name: value for choice in filming for name, value in choice.items()}),
            uploaded=True,
        )
        # What was said of one session must not be taken for the next. An empty field is left alone,
        # as Gradio would clear a folded one just after it appears, over anything typed by then.
        fields = self._scan, self._date, self._shot, *self._filming.values()
        said = {field: "" for field in fields if values[field]}

        def clear_form() -> Values:
            for upload in uploads:
                temp_storage().discard(upload)
            return said | {self._clips: None}

        yield from self._run(values[self._name] or "", sources, options, clear_form)

    def _measure_rest(self, values: Values, event: gr.EventData) -> Updates:
        yield from self._run(Roster().player(Message.of(event).player).name, [], None, dict)

    def _run(
        self,
        name: str,
        sources: Sequence[Source],
        options: FilingOptions | None,
        on_filed: Callable[[], Values],
    ) -> Updates:
        """Show a filing's progress, and then its player. One that is stopped keeps the form."""
        filing = Filing(Roster(), stroke_finder(self._catalog.live()), name, options)
        self._stop.clear()
        try:
            with closing(filing.run(sources)) as steps:
                for step, share in steps:
                    yield {self._status: PANELS.working(filing.player.name, step, share)}
                    if self._stop.is_set():
                        filing.problems.append("It was stopped. Press the same button to go on.")
                        break
        except (CricShotError, OSError) as error:
            filing.problems.append(error_message(error))
            self._stop.set()
        updates = {self._status: PANELS.outcome(filing.summary(), filing.problems)}
        updates |= on_filed() if filing.dates and not self._stop.is_set() else {}
        if filing.player.id:
            updates |= self._draw(filing.player.id, max(filing.dates, default=None))
        yield updates

    def _open_card(self, values: Values, event: gr.EventData) -> Updates:
        roster, pipeline = Roster(), stroke_finder(self._catalog.live())
        stroke = roster.stroke(Message.of(event).stroke)
        yield {self._card: CARDS.busy("Measuring the stroke")}
        try:
            clip, technique = measure_filed(pipeline, stroke, roster.footage(stroke))
            card = feedback_card(clip, technique, stroke.facts.note)
        except (CricShotError, OSError) as error:
            card = PANELS.outcome([], [error_message(error)])
        yield {self._card: PANELS.stroke(stroke, card, self._shots(stroke.shot))}

    def _keep_note(self, shown: tuple[int, datetime.date | None], event: gr.EventData) -> Any:
        """Store what is being typed on a card, and redraw only the panel that lists the notes."""
        with showing_errors():
            roster, on = Roster(), Message.of(event)
            roster.update(roster.stroke(on.stroke), note=on.text.strip()[:LONGEST_NOTE])
            return self._draw(*shown)[self._figures]

    def _shots(self, *more: str) -> list[str]:
        return [*dict.fromkeys([*(shot.name for shot in SHOTS), *self._catalog.shots(None), *more])]

    def _act(self, shown: tuple[int, datetime.date | None], event: gr.EventData) -> Values:
        """Do what a panel's button or form asks, and draw the page as it then stands."""
        with showing_errors():
            roster, on = Roster(), Message.of(event)
            try:
                player, news = self._change(roster, roster.player(on.player), on)
            except GoneError as error:
                return self._draw(*shown) | {self._status: PANELS.outcome([], [str(error)])}
            updates = self._draw(player.id, on.date)
        if not (on.date and updates[self._figures]):
            updates[self._name] = player.name if updates[self._figures] else ""
        return updates | {self._status: PANELS.outcome([news] if news else [], [])}

    def _change(self, roster: Roster, player: PlayerRow, on: Message) -> tuple[PlayerRow, str]:
        """Return the player to show next, and a sentence on what was done."""
        match on.action:
            case "correct":
                stroke = roster.stroke(on.stroke)
                if on.text == LEFT_OUT:
                    roster.update(stroke, left_out=True)
                elif on.text in self._shots(stroke.shot):
                    roster.update(stroke, named=on.text, left_out=False)
            case "rename":
                renamed = roster.rename(player, on.text)
                return renamed, f"{player.name} is now {renamed.name}."
            case "merge":
                roster.merge(player, into := roster.player(on.into))
                self._exports[into.id] += self._exports.pop(player.id, [])
                return into, f"Merged {player.name} into {into.name}."
            case "delete":
                for export in self._exports.pop(player.id, []):
                    temp_storage().discard(export)
                return player, delete_filed(roster, player, on.date)
        return player, ""

    def _export(self, event: gr.EventData) -> str:
        with showing_errors(), temp_storage().result() as folder:
            roster, on = Roster(), Message.of(event)
            profile = Profile.of(roster, roster.player(on.player))
            name = _NOT_IN_A_FILE_NAME.sub("-", profile.player.name)[:_LONGEST_FILE_NAME]
            path = folder / f"player-{name}.{'json' if on.text == 'json' else 'csv'}"
            write_export(path, profile)
        self._exports[on.player].append(path)
        return str(path)
