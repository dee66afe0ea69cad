"""Options that several commands share."""

from argparse import _ActionsContainer
from pathlib import Path


def add_model(parser: _ActionsContainer, default: str = "the live one") -> None:
    parser.add_argument(
        "--model",
        metavar="NAME|DIR|HUB_ID",
        help=f"a model's name, a folder or a Hugging Face repository (default: {default})",
    )


def add_data(parser: _ActionsContainer, required: bool = True) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        required=required,
        metavar="DIR",
        help="the folder that holds clips.csv, deliveries.csv, other.csv and their clips",
    )
