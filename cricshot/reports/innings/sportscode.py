"""The shot list as a Sportscode XML timeline, with a row for each shot and one for the unsure."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from cricshot.innings.view import View
from cricshot.reports.innings.colours import colour_of
from cricshot.wording import printable

_NOT_IN_XML = str.maketrans("\ufffe\uffff", "??")
"""Beside the control characters. ElementTree writes them all, and no reader then takes the file."""


def write_sportscode(path: Path, view: View) -> None:
    root = Element("file")
    instances = SubElement(root, "ALL_INSTANCES")
    for number, entry in enumerate(view.entries, start=1):
        # A click on an instance plays just that, so it holds the run-up as a clip does.
        span = view.spans[entry.id]
        start_s, end_s = round(span.start_s, 3), round(min(span.end_s, view.extent.end_s), 3)
        instance = _add(
            instances, "instance", ID=number, start=start_s, end=end_s, code=entry.category
        )
        labels = {
            "Batter": entry.batter,
            "Hand": entry.hand,
            "Status": entry.status,
            "Best guess": entry.shot if entry.status == "uncertain" else "",
            "Not counted": "" if entry.standing == "stroke" else entry.standing,
        }
        for group, text in labels.items():
            if text:
                _add(instance, "label", group=group, text=text)
    rows = SubElement(root, "ROWS")
    for shot, _ in Counter(entry.category for entry in view.entries).most_common():
        red, green, blue = (257 * level for level in bytes.fromhex(colour_of(shot)[1:]))
        _add(rows, "row", code=shot, R=red, G=green, B=blue)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _add(parent: Element, tag: str, **fields: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in fields.items():
        SubElement(element, name).text = printable(str(value)).translate(_NOT_IN_XML)
    return element
