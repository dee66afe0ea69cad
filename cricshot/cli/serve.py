"""Start the page, and the /classify endpoint."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cricshot.cli.options import MODEL, add_model, port


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=port, metavar="N", help="default: the first free from 7860")
    parser.add_argument(
        "--host",
        metavar="ADDRESS",
        help="where to listen (default: 127.0.0.1); 0.0.0.0 opens the page to your network",
    )
    parser.add_argument(
        "--public",
        action="store_true",
        help="serve strangers on loopback too, as behind a proxy or a tunnel",
    )
    parser.add_argument(
        "--examples",
        type=Path,
        metavar="DIR",
        help="offer the videos in DIR, in place of five public clips",
    )
    parser.add_argument(
        "--no-suggestions", action="store_true", help="do not let visitors send clips for review"
    )
    add_model(parser)
    parser.add_argument(
        "--also",
        nargs="+",
        action="extend",
        default=[],
        metavar=MODEL,
        help="let visitors choose these too, beside the trained ones in `cricshot models`",
    )


def run(options: Namespace) -> int:
    from cricshot.web.server import serve

    serve(
        options.model,
        options.examples,
        options.host,
        options.port,
        suggestions=not options.no_suggestions,
        also=options.also,
        public=options.public,
    )
    return 0
