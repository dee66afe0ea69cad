"""A stroke's replay and evidence, as HTML on which the browser draws.

The page gets plain pictures and the `overlay.Marks` for every shot, so "why not" and the layers
ask nothing of the server. Where it can, the browser plays the clip's own file, and nothing is
encoded. To replay a stroke in any tab, send ``Replay(clip, analysis).player()`` to a `replay_area`.
"""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import gradio as gr
import numpy as np
from markupsafe import Markup

from cricshot.analysis import Analysis
from cricshot.arrays import Floats, Image
from cricshot.explain import overlay
from cricshot.explain.overlay import Layer, Marks
from cricshot.templating import Template
from cricshot.video.clip import TIE_S, Clip
from cricshot.video.source import read_pictures
from cricshot.vision.framing import Framing
from cricshot.vision.pixels import data_address, jpeg
from cricshot.web.media import media_address, media_type
from cricshot.web.serving.page import TEMPLATES, read_scripts
from cricshot.web.serving.storage import temp_storage

_PARTS = Template(TEMPLATES / "replay.html", data_address=data_address)
_EVENTS = {"start_s": "stance", "backlift_s": "backlift", "contact_s": "contact", "end_s": "finish"}
_TICKS_S, _MOST_TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20), 6
_MOST_BYTES_PER_S = 3 * 10**6
"""A heavier file, such as 4K, is slower to fetch and decode than a replay is to encode."""
_SAME_PICTURE = 4
"""The mean difference, in levels of 255, that scaling may leave between two thumbnails."""
_DOWNLOAD_SCRIPT = """watch("value", () => {
  const link = { href: mediaUrl(props.value), download: "" };
  if (props.value) Object.assign(document.createElement("a"), link).click();
});"""


def replay_area(*scripts: str | Path, **options: Any) -> gr.HTML:
    """A place for HTML that may hold one `Replay`. Further `scripts` are files of static/.

    Its `retry` event says that the browser cannot play a replay's `source`. Its `download`
    event has the `shot` and the `layers` that are on screen. An `html_template` may put other
    things round it, and marks its place with the class ``replay-area``.
    """
    script = read_scripts("player.js", "replay.js", *scripts)
    # The script draws each value afresh, where Gradio would patch a playing video.
    options.setdefault("html_template", '<div class="replay-area"></div>')
    return gr.HTML(js_on_load=script, **options)


def download_starter() -> gr.HTML:
    """An unseen component that has the browser save each `media_address` that it is sent."""
    script = read_scripts("player.js") + _DOWNLOAD_SCRIPT
    return gr.HTML(html_template="<div></div>", js_on_load=script, visible="hidden")


class Replay:
    """The slow replay of a stroke that was named.

    `source` is the file that the clip was read from, if the visitor may fetch all of that.

    Attributes:
        video: what the browser plays: `source`, or else a temporary file.
    """

    def __init__(self, clip: Clip, analysis: Analysis, source: Path | None = None) -> None:
        assert analysis.evidence and analysis.shot
        self._clip, self._analysis, self._evidence = clip, analysis, analysis.evidence
        self._frames = overlay.replay_frames(clip, analysis)
        self._framed = self._evidence.framing.clip(clip)
        is_plain = bool(analysis.stroke) and self._evidence.framing == Framing()
        self._is_source = bool(source and is_plain and _plays_as(source, clip))
        if source and self._is_source:
            self.video = source
        else:
            with temp_storage().result() as folder:
                self.video = folder / "replay.mp4"
                overlay.write_plain_replay(self.video, self._framed, self._frames)

    def player(self, download: bool = False) -> Markup:
        """The looping video with the evidence on it, and the choice of shot and layers."""
        evidence, is_source = self._evidence, self._is_source
        marks = [overlay.marks_at(evidence, frame.time_s) for frame in self._frames]
        frames = [
            {
                "at": round(frame.time_s if is_source else frame.shown_s, 4),
                "rate": 1 / frame.slowing if is_source else 1,
                "caption": (frame.caption, frame.colour),
                **_as_json(on_it),
            }
            for frame, on_it in zip(self._frames, marks, strict=True)
        ]
        drawn = {lines.layer for on_it in marks for lines in on_it.lines}
        layers = [Layer.HEATMAP] * bool(evidence.heatmaps) + [x for x in Layer if x in drawn]
        size, zoom = (self._framed.width, self._framed.height), overlay.zoom_for(self._clip)
        data = {
            "src": media_address(self.video),
            "isSource": is_source,
            "region": (0, 0, *size),
            "frames": frames,
            "grid": next((maps.shape[1:] for maps in evidence.heatmaps.values()), None),
            "maps": {shot: _base64(255 * maps) for shot, maps in evidence.heatmaps.items()},
            "heat": {"layer": Layer.HEATMAP, "colours": _base64(overlay.HEAT_COLOURS)},
        }
        drawn_size = [round(side * zoom) for side in size]
        return _PARTS.player(self._analysis, data, drawn_size, layers, download)

    def evidence(self, span_s: tuple[float, float] | None = None, download: bool = False) -> Markup:
        """The `player`, the probabilities, the key frames and the timeline of attention.

        Given the whole clip as `span_s`, two models' timelines line up.
        """
        clip, analysis, evidence = self._clip, self._analysis, self._evidence
        indices, contact = overlay.key_indices(analysis).tolist(), overlay.contact_index(analysis)
        times = evidence.times[indices]
        moments = times if self._is_source else overlay.replay_moments(clip, analysis)
        images = overlay.key_frames(clip, analysis, "", layers=())
        marks = [
            _as_json(overlay.marks_at(evidence, time_s, {*Layer} - {Layer.BOX}))
            | {"region": _rounded(region)}
            for time_s, region in zip(times, evidence.regions[indices], strict=True)
        ]
        keys = zip(indices, times, moments, map(jpeg, images), marks, strict=True)
        strip = _PARTS.film_strip(keys, images[0].shape, contact)
        swing = (analysis.stroke.start_s, analysis.stroke.end_s) if analysis.stroke else ()
        axis = _Axis.of(evidence.times, (*times, *swing, *(span_s or ())))
        events = _events(analysis, only_contact=span_s is not None)
        timeline = _PARTS.timeline(evidence, indices, contact, swing, events, axis)
        return _PARTS.evidence(analysis, self.player(download), strip, timeline)


def _plays_as(source: Path, clip: Clip) -> bool:
    """Whether a browser would show the clip's own frames. It would not cut black bars off."""
    if not media_type(source) or source.stat().st_size > _MOST_BYTES_PER_S * clip.duration_s:
        return False
    _, first = next(read_pictures(source))
    theirs, ours = (width / height for width, height in (first.size, clip[0].size))
    gaps = np.subtract(first.rgb_at(32, 32), clip[0].rgb_at(32, 32), dtype=int)
    return bool(abs(theirs / ours - 1) < 0.01 and np.abs(gaps).mean() < _SAME_PICTURE)


class _Axis(NamedTuple):
    """The timeline's scale, in seconds."""

    first_s: float
    last_s: float
    bar_s: float
    ticks: Floats

    @classmethod
    def of(cls, times: Floats, shown: Sequence[float]) -> Self:
        """Make room for the `shown` moments, and for a bar at each of the frames' `times`."""
        bar_s = 0.7 * float(np.diff(np.unique(times)).min(initial=0.1))
        first_s, last_s = min(*shown, *times) - bar_s, max(*shown, *times) + bar_s
        step_s = next((s for s in _TICKS_S if last_s - first_s < s * _MOST_TICKS), _TICKS_S[-1])
        ticks = np.arange(max(0, np.ceil(first_s / step_s)), last_s / step_s) * step_s
        return cls(first_s, last_s, bar_s, ticks)


def _events(analysis: Analysis, only_contact: bool) -> Iterator[tuple[str, float]]:
    """An event at an end of the striker's track was cut off there, and so is left out."""
    track = analysis.evidence and analysis.evidence.track
    first_s, last_s = track.times[[0, -1]] if track else (-np.inf, np.inf)
    for field, name in _EVENTS.items() if analysis.stroke else ():
        time_s = getattr(analysis.stroke, field)
        if name == "contact" or (first_s + TIE_S < time_s < last_s - TIE_S and not only_contact):
            yield name, time_s


def _as_json(marks: Marks) -> dict[str, Any]:
    heat = marks.heat and (round(marks.heat.place, 3), _rounded(marks.heat.region))
    return {"heat": heat, "lines": [(*lines[:-1], _rounded(lines.points)) for lines in marks.lines]}


def _rounded(pixels: Floats) -> Any:
    return pixels.astype(float).round(1).tolist()


def _base64(levels: Floats | Image) -> str:
    return b64encode(levels.astype(np.uint8).tobytes()).decode()
