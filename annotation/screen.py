"""The labelling screen, as a Label Studio configuration."""

from collections.abc import Sequence
from html import escape
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from cricshot.dataset.studio_format import FAULTS, HAND, PHASE, SHOT, VIDEO
from cricshot.errors import ServiceError
from cricshot.shots import CANT_TELL, NO_SHOT, TECHNIQUE_FAULTS, Shot, title

# Label Studio keeps h, r and u for itself. Shots take these in order, so no key ever moves.
_SHOT_KEYS = (*"1234567890qwetasdfgbyiopjm", *(f"shift+{key}" for key in "qwetasdfgbyiopjm"))
_NON_ANSWERS = (
    (NO_SHOT, "n", "Nobody plays a stroke: a leave, a wide, or not batting at all."),
    (CANT_TELL, "x", "A stroke is played, but the clip does not show which."),
)
_HANDS = (("right", "k"), ("left", "l"))
_PHASES = (("start", "z", "#64748b"), ("contact", "c", "#f59e0b"), ("end", "v", "#10b981"))
_STYLE = """
.screen { display: flex; flex-wrap: wrap; gap: 0 20px; align-items: flex-start; }
.player { flex: 1 1 705px; min-width: 0; }
.shots { flex: 1 1 290px; }
.shots small { opacity: 0.72; font-size: 11px; font-weight: 400; }
.shots label { line-height: 1.1; }
.shots sup { font-size: 13px; font-weight: 700; top: 0; margin-left: 4px; color: #059669; }
"""

INSTRUCTIONS = """
<p>Name the stroke that the striker plays, and not where the ball goes. What is filled in already
is the model's guess, and counts only once you submit it with Ctrl+Enter. If it is wrong,
first press the right shot's key. The key of the shot that is chosen already clears it.</p>
<p>Check <b>contact</b>, the frame in which bat meets ball: the model learns from the frames round
it. To move a mark, drag it, or press its key and click on the timeline. If a clip holds several
strokes, put contact on the one that you name.</p>
<p>Choose <b>Can't tell</b> if the clip does not show which shot it is. Skip leaves the clip to
somebody else.</p>
"""


def labelling_screen(shots: Sequence[Shot]) -> str:
    root = Element("View")
    SubElement(root, "Style").text = _STYLE
    screen = SubElement(root, "View", className="screen")
    _add_player(SubElement(screen, "View", className="player"))
    _add_shots(SubElement(screen, "View", className="shots"), shots)
    indent(root)
    return tostring(root, encoding="unicode")


def shots_on(screen: str) -> list[str]:
    """As they are spelt there. Somebody may have added one in Label Studio's own editor."""
    return [choice.get("value", "") for choice in _shot_choices(fromstring(screen)).iter("Choice")]


def with_shots(screen: str, shots: Sequence[Shot]) -> str:
    """Nothing is moved or taken away, so that labels, keys and the team's own edits all stay."""
    root = fromstring(screen)
    _insert(shots, _shot_choices(root), root)
    indent(root)
    return tostring(root, encoding="unicode")


def _add_player(player: Element) -> None:
    # Without the frame rate, Label Studio would silently count 24 frames a second.
    size = {"height": "350", "timelineHeight": "100"}
    SubElement(player, "Video", size, name=VIDEO, value="$video", frameRate="$fps")
    phases = SubElement(player, "TimelineLabels", name=PHASE, toName=VIDEO)
    for name, key, colour in _PHASES:
        SubElement(phases, "Label", value=name, hotkey=key, background=colour)
    _heading(player, "The batter's hand, as filmed")
    hands = SubElement(player, "Choices", name=HAND, toName=VIDEO, showInline="true")
    for name, key in _HANDS:
        SubElement(hands, "Choice", value=name, hotkey=key, html=f"{title(name)}-handed")
    _heading(player, "Faults of technique (optional)")
    faults = SubElement(
        player, "Choices", name=FAULTS, toName=VIDEO, choice="multiple", showInline="true"
    )
    for number, name in enumerate(TECHNIQUE_FAULTS, 1):
        SubElement(faults, "Choice", value=name, hotkey=f"shift+{number}", html=title(name))


def _add_shots(column: Element, shots: Sequence[Shot]) -> None:
    _heading(column, "Which shot?")
    needed = {"required": "true", "requiredMessage": "Choose a shot, No shot or Can't tell."}
    choices = SubElement(column, "Choices", needed, name=SHOT, toName=VIDEO, choice="single-radio")
    choices.extend(_choice(*row) for row in _NON_ANSWERS)
    _insert(shots, choices, column)


def _insert(shots: Sequence[Shot], choices: Element, root: Element) -> None:
    """Above the non-answers, each with the first key that is free."""
    for shot in shots:
        taken = {element.get("hotkey") for element in root.iter()}
        key = next((key for key in _SHOT_KEYS if key not in taken), None)
        place = sum(choice.get("value") not in (NO_SHOT, CANT_TELL) for choice in choices)
        choices.insert(place, _choice(shot.name, key, shot.description))


def _choice(name: str, key: str | None, description: str) -> Element:
    html = f"<b>{_as_text(title(name))}</b> <small>{_as_text(description)}</small>"
    return Element("Choice", {"hotkey": key} if key else {}, value=name, html=html)


def _shot_choices(root: Element) -> Element:
    choices = root.find(f".//Choices[@name='{SHOT}']")
    if choices is None:
        raise ServiceError(f'The project\'s labelling screen has lost its <Choices name="{SHOT}">.')
    return choices


def _heading(parent: Element, text: str) -> None:
    SubElement(parent, "Header", value=text, size="5", style="margin: 4px 0 0; font-size: 15px")


def _as_text(text: str) -> str:
    """Label Studio would put a task's data in place of ``$name``."""
    return escape(text).replace("$", "&#36;")
