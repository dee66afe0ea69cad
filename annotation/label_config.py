"""The labelling screen, as a Label Studio labelling configuration in XML."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from cricshot.dataset.label_studio import SHOT
from cricshot.dataset.labels import Vocabulary
from cricshot.errors import ServiceError
from cricshot.shots import CANT_TELL, NO_SHOT, SHOTS, TECHNIQUE_FAULTS, Shot, title
from cricshot.templating import Template

# Label Studio keeps h, r and u for itself. Shots take these in order, so no key ever moves.
_SHOT_KEYS = (*"1234567890qwetasdfgbyiopjm", *(f"shift+{key}" for key in "qwetasdfgbyiopjm"))
_NON_ANSWERS = (
    (NO_SHOT, "n", "Nobody plays a stroke: a leave, a wide, or not batting at all."),
    (CANT_TELL, "x", "A stroke is played, but the clip does not show which."),
)
_LAYOUT = Template(Path(__file__).with_suffix(".xml"))
_STYLE_MARK = "Kept up to date by CricShot"
_REMOVED = '<span class="removed"></span>'

INSTRUCTIONS = """
<p>Name the stroke that the striker plays, and not where the ball goes. What is filled in already
is the model's guess, and counts only once you submit it with Ctrl+Enter. If it is wrong,
first press the right shot's key. The key of the shot that is chosen already clears it.</p>
<p>Check <b>contact</b>, the frame in which bat meets ball: the model learns from the frames round
it. To move a mark, drag it, or press its key and click on the timeline. If a clip holds several
strokes, put contact on the one that you name.</p>
<p>Point at a shot to see a simulated batter play it, and how to tell it from those like it.</p>
<p>Choose <b>Can't tell</b> if the clip does not show which shot it is. Skip leaves the clip to
somebody else.</p>
"""


def labelling_screen(shots: Sequence[Shot]) -> str:
    """Build the configuration of a new project that offers these shots."""
    root = fromstring(_LAYOUT.render(faults=TECHNIQUE_FAULTS))
    next(root.iter("Style")).text = _style()
    choices = _shot_choices(root)
    choices.extend(_choice(name, {"hotkey": key}, text) for name, key, text in _NON_ANSWERS)
    _insert(shots, choices, root)
    indent(root)
    return tostring(root, encoding="unicode")


def shots_on(screen: str) -> list[str]:
    """Return a screen's shots as spelt there, with any added in Label Studio's own editor."""
    return [choice.get("value", "") for choice in _shot_choices(fromstring(screen)).iter("Choice")]


def has_our_style(screen: str) -> bool:
    return _STYLE_MARK in screen


def updated_screen(screen: str, vocabulary: Vocabulary) -> str:
    """Return the screen with our style and the store's present shots, or itself if it has them.

    No choice is moved, taken away or given another value, so that labels, keys and the team's own
    edits all stay. A renamed shot only reads differently, and a removed one is hidden.
    """
    root = fromstring(screen)
    before, choices = tostring(root), _shot_choices(root)
    ours = [style for style in root.iter("Style") if _STYLE_MARK in (style.text or "")]
    # A new one is added last, where it overrides any other.
    (ours[0] if ours else SubElement(root, "Style")).text = _style()
    offered = {vocabulary.find(c.get("value", "")): c for c in choices.iter("Choice")}
    for shot in vocabulary.removed:
        if (choice := offered.get(shot.name)) is not None:
            choice.attrib.pop("hotkey", None)
            choice.set("html", _REMOVED)
    for shot in vocabulary.own:
        if (choice := offered.get(shot.name)) is None:
            continue
        if was_removed := choice.get("html") == _REMOVED:
            choice.attrib |= _free_key(root)
        # One that was added in Label Studio's editor is left as it is, until the store knows more.
        if was_removed or shot.description or shot.aliases:
            choice.set("html", _html(shot.name, shot.description))
    _insert([shot for shot in vocabulary.shots if shot.name not in offered], choices, root)
    if tostring(root) == before:
        return screen
    indent(root)
    return tostring(root, encoding="unicode")


@cache
def _style() -> str:
    """Our style sheet, with the guide to the built-in shots.

    Label Studio strips a ``data:`` address from HTML but not from CSS, so no server is needed.
    """
    # The simulator is slow to import, and most commands never show the screen.
    from cricshot.simulation.guide import animation_of
    from cricshot.simulation.motion import known_labels

    style = Path(__file__).with_name("label_config.css").read_text(encoding="utf-8")
    for shot in (shot for shot in SHOTS if shot.name in known_labels()):
        picture = f"url(data:image/webp;base64,{b64encode(animation_of(shot.name)).decode()})"
        look = f'content: "{shot.contrast}"; background-image: {picture};'
        style += f'.shots label:has([name="{shot.name}"]):hover::after {{ {look} }}\n'
    return style


def _insert(shots: Sequence[Shot], choices: Element, root: Element) -> None:
    """Add shots above the non-answers, each with the first key that is free."""
    for shot in shots:
        place = sum(choice.get("value") not in (NO_SHOT, CANT_TELL) for choice in choices)
        choices.insert(place, _choice(shot.name, _free_key(root), shot.description))


def _free_key(root: Element) -> dict[str, str]:
    """The attribute for the first shot's key that is not taken; empty if all are."""
    taken = {element.get("hotkey") for element in root.iter()}
    return next(({"hotkey": key} for key in _SHOT_KEYS if key not in taken), {})


def _choice(name: str, key: dict[str, str], description: str) -> Element:
    return Element("Choice", key, value=name, html=_html(name, description))


def _html(name: str, description: str) -> str:
    html = f"<b>{escape(title(name))}</b> <small>{escape(description)}</small>"
    # Label Studio would put a task's data in place of ``$name``.
    return html.replace("$", "&#36;")


def _shot_choices(root: Element) -> Element:
    choices = root.find(f".//Choices[@name='{SHOT}']")
    if choices is None:
        raise ServiceError(f'The project\'s labelling screen has lost its <Choices name="{SHOT}">.')
    return choices
