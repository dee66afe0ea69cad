"""Options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME|DIR|HUB_ID",
        help="a shipped model, a folder or a Hugging Face repository (default: cricshot)",
    )


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder that holds clips.csv, deliveries.csv, other.csv and their clips",
    )
