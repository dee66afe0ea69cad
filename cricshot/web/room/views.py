"""Renders the room's two pages, which load nothing else, and the parts that they refresh."""

import secrets
from functools import lru_cache
from pathlib import Path

import segno
from markupsafe import Markup
from starlette.responses import HTMLResponse

from cricshot.shots import colour_of, describe
from cricshot.templating import Template
from cricshot.web.serving import settings
from cricshot.wording import DOUBTS

_HERE = Path(__file__).parent
_POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)


@lru_cache(1)
def _qr_code(url: str) -> Markup:
    code = segno.make_qr(url, error="m")
    return Markup(code.svg_inline(omitsize=True, light="#fff", svgclass="qr", title=url))


def _static(name: str) -> Markup:
    return Markup((_HERE / "static" / name).read_text(encoding="utf-8"))


PHONE, WALL = (
    Template(
        _HERE / "templates" / name,
        DOUBTS=DOUBTS,
        colour_of=colour_of,
        describe=describe,
        qr_code=_qr_code,
        settings=settings,
        static=_static,
    )
    for name in ("phone.html", "wall.html")
)


def html(content: str, status: int = 200, nonce: str = "") -> HTMLResponse:
    """A response that is not stored, and in which only the script with the `nonce` may run."""
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": _POLICY.format(nonce or secrets.token_hex(16)),
        "X-Frame-Options": "SAMEORIGIN",
    }
    return HTMLResponse(content, status, headers)


def whole_page(template: Template, **values: object) -> HTMLResponse:
    nonce = secrets.token_hex(16)
    return html(template.page(nonce, **values), nonce=nonce)
