"""Renders all of the project's HTML from Jinja templates, which escape every value put in them."""

from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cricshot.shots import title
from cricshot.wording import clock, counted, percent

_ENVIRONMENT = Environment(
    autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_ENVIRONMENT.filters |= {"clock": clock, "counted": counted, "percent": percent, "shot": title}


class Template:
    """A Jinja file, rendered whole with `render` or a macro at a time, as ``template.macro(...)``.

    Both give `Markup`, which another template takes as HTML and does not escape again.

    Args:
        path: The file. It may import and include the others in its folder.
        helpers: What it may use besides the common filters, each as a global or as a filter.
    """

    def __init__(self, path: Path, **helpers: object) -> None:
        self._name = path.name
        self._environment = _ENVIRONMENT.overlay(loader=FileSystemLoader(path.parent))
        self._environment.globals = _ENVIRONMENT.globals | helpers
        filters = {name: helper for name, helper in helpers.items() if callable(helper)}
        self._environment.filters = _ENVIRONMENT.filters | filters

    def render(self, **values: object) -> Markup:
        return Markup(self._environment.get_template(self._name).render(values))

    def __getattr__(self, name: str) -> Callable[..., Markup]:
        if name.startswith("_"):
            raise AttributeError(name)
        module = self._environment.get_template(self._name).module
        macro: Callable[..., Markup] = getattr(module, name)
        return macro
