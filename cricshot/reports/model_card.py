"""A bundle's ``README.md``, which the Hub shows as its model card."""

import json
import re
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path
from string import Template

from cricshot.evaluation.results import Result
from cricshot.files import write_atomic
from cricshot.models.config import Config
from cricshot.models.papers.config import PaperConfig
from cricshot.reports.candidate import Report
from cricshot.reports.scores import markdown_table, result_tables, score_tables
from cricshot.shots import missing_from

NO_TERMS = "It was trained on a folder of clips. Replace this line with their credit and terms.\n"
_TERMS_HEADING = "## Terms and credit"
_UPGRADED = "It has since taken on stages of the model that ships now, whose terms follow."
_TERMS = re.compile(rf"^{_TERMS_HEADING}\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
CARD, EVALUATION = "README.md", "evaluation.json"


def write_model_card(folder: Path, config: Config, result: Result) -> None:
    """Write our model's card, and ``evaluation.json`` with its figures and its weights' digest."""
    scores = {"weights": result.weights} | (result.stages or result.scores.model_dump())
    card = Template(_read("model_card.md" if result.stages else "folder_card.md")).substitute(
        name=config.name,
        backbone=_base_models(config),
        known=_listed(config.labels),
        missing=_listed(missing_from(config.labels)),
        unproven=_listed(filterfalse(config.is_proven, config.labels)),
        terms=_read("public_terms.md") + _custom_terms(config),
        own_terms=NO_TERMS,
        scores=score_tables(scores) if result.stages else result_tables(result),
    )
    # The bundle is in place by now, and a card that was cut short could be published.
    write_atomic(folder / CARD, card)
    write_atomic(folder / EVALUATION, json.dumps(scores, indent=1) + "\n")


def write_tuned_card(folder: Path, config: Config, report: Report, parent: Path) -> None:
    """Write a fine-tuned bundle's card, with the terms of the parent, whose clips it replays."""
    earlier = (parent / CARD).read_text(encoding="utf-8") if (parent / CARD).is_file() else ""
    terms = "".join(_TERMS.findall(earlier))
    if report.upgraded:
        terms = f"{terms.rstrip() or _TERMS_HEADING}\n\n{_UPGRADED}\n\n{_read('public_terms.md')}"
    support = [(shot, had.real, had.simulated) for shot, had in config.support.items()]
    card = Template(_read("tuned_card.md")).substitute(
        name=config.name,
        backbone=_base_models(config),
        parent=report.parent,
        clips=report.store_clips,
        snapshot=report.snapshot,
        known=_listed(config.labels),
        unproven=_listed(filterfalse(config.is_proven, config.labels)),
        support=markdown_table(("shot", "real clips", "simulated"), support) if support else "",
        tuning="its last blocks are tuned" if report.tuned_backbone else "frozen",
        scores=report.text(),
        terms=terms,
    )
    (folder / CARD).write_text(card.rstrip() + "\n", encoding="utf-8")


def write_paper_card(folder: Path, config: PaperConfig, training: str, public: bool) -> None:
    """Write the card of a paper's model. `public` says whether it learnt from the public clips."""
    settings = config.recipe.model_dump(exclude_none=True)
    card = Template(_read("paper_card.md")).substitute(
        name=config.name,
        architecture=config.architecture,
        summary=config.model.summary,
        paper=config.model.paper,
        known=_listed(config.labels),
        backbone=config.backbone or "none",
        settings=", ".join(f"`{name}={value}`" for name, value in settings.items()),
        training=training,
        terms=_read("public_terms.md") if public else NO_TERMS,
    )
    (folder / CARD).write_text(card, encoding="utf-8")


def _listed(labels: Iterable[str]) -> str:
    return ", ".join(f"`{label}`" for label in labels) or "none"


def _base_models(config: Config) -> str:
    custom = [config.custom_backbone.hub_id] if config.custom_backbone else []
    return "\n  - ".join(dict.fromkeys([config.backbone.hub_id, *custom]))


def _custom_terms(config: Config) -> str:
    if not (custom := config.custom_backbone):
        return ""
    source = f"`{custom.hub_id}` at commit `{custom.revision[:7]}`"
    return f"\nThis bundle holds weights from {source}, to which that model's licence applies.\n"


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
