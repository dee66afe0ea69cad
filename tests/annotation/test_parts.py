import re
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from annotation.label_config import labelling_screen, shots_on, updated_screen
from annotation.label_studio import team_server
from annotation.overview import agreement, krippendorff_alpha
from annotation.page.layout import PANELS
from annotation.preannotate import usefulness
from cricshot.dataset.labels import Vocabulary
from cricshot.errors import ServiceError
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.memory import load_memory
from cricshot.reports.candidate import Report, StageReport, StageScore
from cricshot.shots import SHOTS, Shot
from tests.stores import vote


def keys(screen):
    return {e.get("value"): e.get("hotkey") for e in fromstring(screen).iter() if e.get("hotkey")}


def test_every_shot_has_its_own_key_and_its_definition():
    screen = labelling_screen(SHOTS)
    assert shots_on(screen) == [*(shot.name for shot in SHOTS), "no_shot", "cant_tell"]
    assert {*shots_on(screen), "left", "right", "start", "contact", "end"} < keys(screen).keys()
    assert len(set(keys(screen).values())) == len(keys(screen))
    assert "sweeps a low ball" in fromstring(screen).find(".//*[@value='sweep']").get("html")
    style = fromstring(screen).find("Style").text
    assert re.findall(r'name="(\w+)".*image/webp', style) == [shot.name for shot in SHOTS]
    assert not {*"<>&"} & {*style}, "Label Studio escapes these, which spoils a whole rule."


def test_adding_shots_moves_no_key_and_their_text_stays_text():
    before = labelling_screen(SHOTS)
    after = updated_screen(
        before, Vocabulary([Shot(f"own_{n}", "own", '<img src="x"> $video') for n in range(40)])
    )
    assert keys(before).items() < keys(after).items()
    assert len(set(keys(after).values())) == len(keys(after))
    html = fromstring(after).find(".//*[@value='own_39']").get("html")
    assert "<img" not in html
    assert "$" not in html


@pytest.mark.parametrize(
    ("units", "alpha"),
    [(["aa", "bbb"], 1), (["ab", "ab"], -0.5), (["aa", "ab", "bb", "bb"], 8 / 15), (["aa"], None)],
)
def test_krippendorffs_alpha(units, alpha):
    assert krippendorff_alpha(units) == (alpha and pytest.approx(alpha))


def test_agreement_counts_people_and_not_models_or_rulings():
    guess = vote("model", "pull", "model")
    found = agreement(
        [
            [guess, vote("a", "pull", contact_s=1), vote("b", "pull", contact_s=1.2)],
            [guess, vote("a", "pull"), vote("b", "hook"), vote("chair", "pull", "ruling")],
            [vote("a", "cant_tell"), vote("b", "hook")],
            [vote("a", None, action="skipped")],
        ]
    )
    assert (found.shared_clips, found.pairwise) == (2, 0.5)
    assert (found.contact_gap_s, found.confusions) == (pytest.approx(0.2), [("hook", "pull", 1)])
    figures = [(a.name, a.labels, a.skips, a.with_others, a.with_model) for a in found.annotators]
    assert figures == [("a", 3, 1, 0.5, 1), ("b", 3, 0, 0.5, 0.5)]


def test_the_uncertain_the_rare_and_the_unlike_come_first():
    folder = find_bundle("cricshot")
    model, memory = load_bundle(folder).head, load_memory(folder)
    labels = [clip.label for clip in memory.clips]
    pull, sweep = labels.index("pull"), labels.index("reverse_sweep")
    known = memory.pick([row for row in range(len(memory)) if row not in (pull, sweep)])
    sure, unsure = [0.95, 0.05], [0.5, 0.5]

    def worth(*pairs):
        rows, shares = zip(*pairs, strict=True)
        return usefulness(np.array(shares), memory.pick(rows).batch, model, known).tolist()

    assert worth((pull, unsure)) > worth((pull, sure))
    assert worth((sweep, sure)) > worth((pull, sure))
    first, copy, other = worth((sweep, unsure), (sweep, unsure), (pull, sure))
    assert first > other > copy


@pytest.mark.parametrize(
    ("url", "key"),
    [("https://a.invalid", ""), ("", "key"), ("a.invalid", "key"), ("http://a", "k\ny")],
)
def test_half_a_setting_is_refused_before_anything_is_sent(monkeypatch, url, key):
    monkeypatch.setenv("LABEL_STUDIO_URL", url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", key)
    with pytest.raises(ServiceError, match="LABEL_STUDIO_"):
        team_server()


def test_the_page_shows_what_came_of_each_stage():
    found = StageScore(measure="contacts found", cases=40, parent=23, candidate=37, noise=2)
    stage = StageReport(stage="spotter", outcome="tuned", reason="it is better.", scores=[found])
    report = Report(name="tuned-1", parent="cricshot", snapshot="0", store_clips=40, stages=[stage])
    text = " ".join(re.sub(r"<.*?>", " ", PANELS.scores(report)).split())
    assert text.endswith("spotter contacts found 40 23 37 2 The spotter was tuned: it is better.")
