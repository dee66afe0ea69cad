"""What the browser is sent of a replay, and the guide's entries."""

import json
import re
from base64 import b64decode
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cricshot.analysis import Analysis
from cricshot.errors import ModelError
from cricshot.video.reader import read_clip
from cricshot.vision.framing import Framing
from cricshot.web.guide import Guide
from cricshot.web.replay import Replay
from tests import fakes, videos

MARKUP = "'><img src=x onerror=alert(1)>"


def data_of(html):
    return json.loads(re.search("data-replay='(.*?)'", html)[1])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return videos.encode(
        tmp_path_factory.mktemp("clips") / "a.mp4", videos.scene(25, 320, 180), fps=25
    )


def test_the_clips_own_file_is_slowed_by_the_browser_and_another_is_written_slow(source):
    clip, analysis = read_clip(source), fakes.analysis()
    own, written = Replay(clip, analysis, source), Replay(clip, analysis)
    assert own.video == source
    for replay, moments, rate in ((own, [0.32, 0.4, 0.48], 0.25), (written, [0.32, 0.64, 0.96], 1)):
        html = replay.evidence()
        frames = data_of(html)["frames"]
        assert [*map(float, re.findall('data-moment="(.*?)"', html))] == pytest.approx(moments)
        assert [frame["at"] for frame in frames] == pytest.approx(read_clip(replay.video).times)
        assert [frame["rate"] for frame in frames[7:14]] == [1, *[rate] * 5, 1]
        assert str(replay.video.parent) not in html


@pytest.mark.parametrize(
    ("name", "bars", "framing"),
    [
        ("a.avi", (0, 0), Framing()),
        ("bars.mp4", (0, 80), Framing()),
        ("bars all round.mp4", (18, 32), Framing()),
        ("turned.mp4", (0, 0), Framing(turns=2)),
    ],
)
def test_a_file_that_would_not_look_like_the_clip_is_not_played(tmp_path, name, bars, framing):
    margins = [(width, width) for width in (*bars, 0)]
    path = videos.encode(tmp_path / name, [np.pad(f, margins) for f in videos.scene(25, 320, 180)])
    plain = fakes.analysis()
    evidence = replace(plain.evidence, track=replace(plain.evidence.track, framing=framing))
    assert Replay(read_clip(path), replace(plain, explain=lambda: evidence), path).video != path


def test_every_shots_map_and_probability_is_sent_and_a_label_stays_text(source):
    plain = fakes.analysis()
    maps = {"pull": plain.evidence.heatmaps["pull"], MARKUP: plain.evidence.heatmaps["sweep"]}
    evidence = replace(plain.evidence, heatmaps=maps)
    analysis = replace(plain, probabilities={"pull": 0.8, MARKUP: 0.2}, explain=lambda: evidence)
    html = Replay(read_clip(source), analysis, source).evidence()
    sent = np.frombuffer(b64decode(data_of(html)["maps"][MARKUP]), np.uint8)
    assert (sent == 255 * maps[MARKUP].ravel()).all()
    assert re.findall(r"--share: ([\d.]+)", html) == ["0.800", "0.200"]
    assert "<img src=x" not in html


@pytest.mark.parametrize(
    ("later_s", "events"),
    [
        (0, {"stance": "0.16", "backlift": "0.24", "contact": "0.40", "finish": "0.72"}),
        (0.24, {"stance": "0.40", "backlift": "0.48", "contact": "0.64"}),
    ],
)
def test_the_timeline_marks_the_events_that_the_clip_shows(source, later_s, events):
    analysis = replace(fakes.analysis(), stroke=fakes.analysis().stroke.shifted(later_s))
    html = Replay(read_clip(source), analysis, source).evidence()
    assert dict(re.findall(r'class="event (\w+)".*?At ([\d.]+) s', html)) == events


def test_an_entry_is_made_once_for_each_model_and_owns_up_to_a_wrong_answer(source, monkeypatch):
    monkeypatch.setattr("cricshot.simulation.guide.video_of", lambda _: source)
    answers = [
        fakes.analysis(),
        fakes.analysis(),
        ModelError("No."),
        Analysis("", "no_shot", "new"),
    ]

    def analyse(*_):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    model = SimpleNamespace(analyse=analyse)
    guide = Guide(lambda: model)
    assert guide.entry("pull") is guide.entry("pull")
    assert "Right: the simulator played the pull." in guide.entry("pull").result().html
    assert "Wrong: the simulator played the hook." in guide.entry("hook").result().html
    model = SimpleNamespace(analyse=analyse)
    assert guide.entry("pull").exception()
    html = guide.entry("pull").result().html
    assert all(words in html for words in ("No shot here", "Wrong", "<video"))
