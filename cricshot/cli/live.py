"""Name each stroke as it is played before a camera."""

import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model
from cricshot.cli.players import how_to_file
from cricshot.errors import CricShotError
from cricshot.progress import silent
from cricshot.shots import title
from cricshot.wording import clock, counted, printable

if TYPE_CHECKING:
    from cricshot.live.recording import Recording
    from cricshot.live.session import Call, LiveSession


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a camera's number (the first is 0), a stream's address, or a file at its own pace",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a stroke")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="save the session as a scan, and export it with its reel; else nothing is kept",
    )
    add_model(parser)


def run(options: Namespace) -> int:
    from cricshot.live.recording import Recording
    from cricshot.live.session import LiveSession
    from cricshot.live.sources import open_feed
    from cricshot.models.registry import load_model
    from cricshot.pipeline import stroke_finder

    with ExitStack() as stack:
        # So that `timeout` or a service manager ends a session as Ctrl-C does.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, before)
        pipeline, recording = stroke_finder(load_model(options.model)), None
        if options.out:
            from cricshot.reports.innings import ExportFolder, export_names

            new = [path for path in (options.out, *options.out.parents) if not path.exists()]
            stack.callback(_remove_if_empty, new)
            ExportFolder(options.out, export_names(clips=False, reel=True))
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="cricshot-live-")))
            recording = stack.enter_context(closing(Recording(folder, pipeline)))
        pipeline.warm_up()
        with open_feed(options.source) as feed:
            session = LiveSession(pipeline, feed, recording)
            print(printable(f"Watching {feed.name}. Ctrl-C ends the session."), file=sys.stderr)
            # A stream that breaks off has not spoilt the strokes before it.
            if recording:
                stack.callback(_save, recording, session, options.out)
            try:
                with suppress(KeyboardInterrupt):
                    _print_calls(session, options.json)
            except CricShotError:
                if session.tally:
                    print(_totals(session, feed.dropped), file=sys.stderr)
                raise
        print(_totals(session, feed.dropped), file=sys.stderr)
        if recording and not session.tally:
            print("No stroke was named, so nothing was saved.", file=sys.stderr)
    return 0


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _print_calls(session: "LiveSession", as_json: bool) -> None:
    from cricshot.live.session import Call

    said = set()
    for call in session.follow():
        assert isinstance(call, Call)
        print(json.dumps(call.to_dict()) if as_json else _text(call), flush=True)
        if (note := call.analysis.unchecked_note) and note not in said:
            said.add(note)
            print(printable(note), file=sys.stderr)


def _text(call: "Call") -> str:
    analysis = call.analysis
    words = ", ".join([analysis.summary, *analysis.filming()])
    return f"{clock(analysis.contact_s or 0):>8}  {words}"


def _totals(session: "LiveSession", dropped: int) -> str:
    counts = (f"{title(s) if s else 'Not sure'} {n}" for s, n in session.tally.most_common())
    line = f"{counted(session.tally.total(), 'stroke')}{': ' * bool(session.tally)}"
    slow = f" To keep up, {counted(dropped, 'frame')} had to be dropped." * bool(dropped)
    return printable(f"{line}{', '.join(counts)}.{slow}")


def _save(recording: "Recording", session: "LiveSession", out: Path) -> None:
    from cricshot.innings.shot_list import Library
    from cricshot.innings.view import ShotListView
    from cricshot.players.sources import SHORTEST_ID
    from cricshot.reports.innings import export_names, write_exports

    if session.tally:
        view = ShotListView.of(recording.save(Library()))
        write_exports(out, export_names(clips=False, reel=True), view, silent)
        print(printable(f"Written to {out}, and kept for the Innings tab."), file=sys.stderr)
        # Sessions that began in the same minute have the same name, so the id stands for it.
        print(how_to_file("PLAYER", view.shots.id[:SHORTEST_ID]), file=sys.stderr)
