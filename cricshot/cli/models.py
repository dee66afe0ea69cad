"""List the architectures and the trained models, or print the leaderboard."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from cricshot.wording import printable


def add_options(parser: ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a JSON list")
    form.add_argument("--leaderboard", action="store_true", help="print the recorded results")


def run(options: Namespace) -> int:
    if options.leaderboard:
        from cricshot.reports.leaderboard import recorded_boards

        for board in recorded_boards():
            print(f"## {printable(board.title)}\n\n{board.markdown()}")
        return 0

    from cricshot.models.bundle import named_models
    from cricshot.models.history import live_model
    from cricshot.models.registry import ARCHITECTURES

    trained, live = named_models(), live_model()
    rows = [
        _row(name, trained.get(name)) | {"live": name == live} for name in ARCHITECTURES | trained
    ]
    print(json.dumps(rows) if options.json else "\n".join(map(_text, rows)))
    return 0


def _row(name: str, folder: Path | None) -> dict[str, Any]:
    from cricshot.models.papers.bundle import read_any_config
    from cricshot.models.registry import ARCHITECTURES, count_parameters

    config = read_any_config(folder) if folder else None
    architecture = ARCHITECTURES[config.architecture if config else name]
    return {
        "name": name,
        "trainable_parameters": count_parameters(architecture, getattr(config, "recipe", None)),
        "architecture": architecture.name,
        "summary": architecture.summary,
        "labels": config.labels if config else [],
    }


def _text(row: dict[str, Any]) -> str:
    known = f"\n  trained on: {printable(', '.join(row['labels']))}" if row["labels"] else ""
    count = f"{row['trainable_parameters']:,} trainable parameters"
    return f"{row['name']}{' (live)' * row['live']}: {row['summary']}; {count}{known}"
