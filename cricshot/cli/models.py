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
        from cricshot.evaluation.results import recorded_boards
        from cricshot.reports.scores import board_tables

        for board in recorded_boards():
            print(f"## {printable(board.title)}\n\n{board_tables(board)}")
        return 0

    from cricshot.models.bundle import named_models
    from cricshot.models.history import live_model
    from cricshot.models.registry import architectures

    trained, live = named_models(), live_model()
    rows = [
        _row(name, trained.get(name)) | {"live": name == live} for name in architectures() | trained
    ]
    print(json.dumps(rows) if options.json else "\n".join(map(_text, rows)))
    return 0


def _row(name: str, folder: Path | None) -> dict[str, Any]:
    from cricshot.models.registry import architecture_of, find_architecture, read_model_config

    architecture = architecture_of(folder) if folder else find_architecture(name)
    return {
        "name": name,
        "trainable_parameters": architecture.count_parameters(folder),
        "architecture": architecture.name,
        "summary": architecture.summary,
        "labels": read_model_config(folder).labels if folder else [],
    }


def _text(row: dict[str, Any]) -> str:
    known = f"\n  trained on: {printable(', '.join(row['labels']))}" if row["labels"] else ""
    count = f"; {n:,} trainable parameters" if (n := row["trainable_parameters"]) else ""
    return f"{row['name']}{' (live)' * row['live']}: {row['summary']}{count}{known}"
