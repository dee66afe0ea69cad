"""The page's pieces of HTML: the macros of ``templates/panels.html``, which escape users' text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from annotation.sync import match_of
from cricshot.dataset.feedback import last_ruling, revision
from cricshot.dataset.labels import Consensus, active_labels
from cricshot.shots import title
from cricshot.wording import counted

_STATES = {"incomplete": "Needs another label", "unclear": "Can't tell"}


def outcome(consensus: Consensus) -> str:
    """A clip's settled shot, or why it has none."""
    return _STATES.get(consensus.state) or title(consensus.annotation.shot or consensus.state)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "counted": counted,
    "last_ruling": last_ruling,
    "local": lambda at, form: f"{at.astimezone():{form}}",
    "match": match_of,
    "active_labels": active_labels,
    "outcome": outcome,
    "revision": revision,
    "share": lambda share, digits=0: "" if share is None else f"{share:.{digits}%}",
    "shot": lambda name: title(name or ""),
}


def render(panel: str, *values: Any) -> str:
    return str(getattr(_TEMPLATES.get_template("panels.html").module, panel)(*values))
