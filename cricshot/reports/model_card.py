"""A bundle's ``README.md``, which the Hub shows as its model card."""

import json
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from cricshot.models.config import Config
from cricshot.reports.scores import score_tables
from cricshot.shots import missing_from

_TEMPLATE = Path(__file__).with_name("model_card.md")


def write_model_card(folder: Path, config: Config, scores: Mapping[str, Any]) -> None:
    """Also writes the figures themselves, as ``evaluation.json``."""
    card = Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        name=config.name,
        backbone=config.backbone.hub_id,
        known=", ".join(f"`{label}`" for label in config.labels),
        missing=", ".join(f"`{label}`" for label in missing_from(config.labels)) or "none",
        scores=score_tables(scores),
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
    (folder / "evaluation.json").write_text(json.dumps(scores, indent=1) + "\n", encoding="utf-8")
