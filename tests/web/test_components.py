import csv
import hashlib
import shutil
from dataclasses import replace

import pytest

from cricshot.analysis import Analysis
from cricshot.errors import ModelError
from cricshot.models.bundle import new_model_folder
from cricshot.web import clip_input, rendering
from cricshot.web.model_catalog import LIVE, ModelCatalog
from tests import fakes

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize(
    "analysis",
    [
        fakes.analysis(f"{MARKUP}.mp4"),
        replace(fakes.analysis(), shot=MARKUP, probabilities={MARKUP: 1.0}, notes=(MARKUP,)),
        Analysis("a.mp4", "error", "toy", error=MARKUP),
    ],
)
def test_users_text_stays_text(analysis):
    card = rendering.CARDS.verdict(analysis)
    assert "<img" not in card
    assert "&lt;img" in card


def test_an_uncertain_answer_is_shown_as_a_guess():
    assert "Best guess" in rendering.CARDS.verdict(fakes.analysis(status="uncertain"))
    assert "Best guess" not in rendering.CARDS.verdict(fakes.analysis())


@pytest.mark.parametrize(
    ("notes", "reason", "has_share"),
    [
        (("No clear stroke was seen.", "Slow."), "Not sure: no clear stroke was seen.", False),
        (("Slow.",), "Not sure: no one shot stands out.", True),
    ],
)
def test_an_unsure_answer_leads_with_its_reason(notes, reason, has_share):
    card = rendering.CARDS.verdict(replace(fakes.analysis(status="uncertain"), notes=notes))
    assert reason in card.partition("Pull")[0]
    assert ("80%" in card, "Slow." in card) == (has_share, True)


def test_no_shot_says_what_to_try():
    assert "Try another clip" in rendering.CARDS.verdict(Analysis("a.mp4", "no_shot", "toy"))


def test_the_charts_hold_every_shot_and_mark_contact():
    bars = rendering.probability_figure(fakes.analysis(), "sweep").data[0]
    assert dict(zip(bars.y, bars.x, strict=True)) == {
        "Pull": 0.8,
        "Sweep": 0.15,
        "Cover drive": 0.05,
    }
    assert rendering.attention_figure(fakes.analysis()).layout.annotations[0].x == 0.4


def test_the_public_examples_are_those_of_the_data_set(data_dir):
    with (data_dir / "clips.csv").open() as file:
        listed = {("{repo}/{commit}/{path}".format(**r), r["sha256"]) for r in csv.DictReader(file)}
    assert len(set(clip_input.PUBLIC.values()) & listed) == 5


def test_an_example_is_fetched_only_when_it_is_chosen(file_server, tmp_path, monkeypatch):
    folder, url = file_server
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path))
    monkeypatch.setattr(
        clip_input, "PUBLIC", {"Pull": ("a b.mp4", hashlib.sha256(b"clip").hexdigest())}
    )
    offered = clip_input.public_examples(url)
    (folder / "a b.mp4").write_bytes(b"clip")
    assert offered["Pull"]().read_bytes() == b"clip"


def test_a_visitor_can_choose_only_what_is_on_offer(pipeline, small_bundle):
    catalog = ModelCatalog(lambda: pipeline, [small_bundle])
    assert catalog.options()[:2] == [("cricshot", LIVE), ("small", "small")]
    assert (catalog[LIVE], catalog["small"].name) == (pipeline, "small")
    with pytest.raises(ModelError, match="no longer on offer"):
        catalog[str(small_bundle)]


def test_a_public_page_offers_no_model_that_was_trained_here(pipeline, small_bundle, store):
    shutil.copytree(small_bundle, new_model_folder("secret"))
    private, public = (ModelCatalog(lambda: pipeline, private=p).options() for p in (True, False))
    assert {*private} - {*public} == {("secret", "secret")}
