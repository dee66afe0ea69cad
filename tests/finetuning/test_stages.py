"""Tuning the spotter and the gate."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from cricshot.arrays import arrays_digest, under
from cricshot.dataset.examples import DELIVERIES
from cricshot.dataset.snapshot import record_snapshot
from cricshot.features.cache import CachedClip
from cricshot.features.extractor import striker_tracks
from cricshot.files import content_id
from cricshot.finetuning import gate, spotter, upgrade
from cricshot.finetuning.candidate import finetune
from cricshot.finetuning.marked_clips import MarkedClip, read_marked_clips
from cricshot.finetuning.stage_checks import Tuner, try_tuning
from cricshot.models.bundle import find_bundle, load_bundle, save_bundle, write_files
from cricshot.models.memory import load_memory, remembered_clips, save_memory
from cricshot.progress import silent
from cricshot.reports.candidate import StageScore
from cricshot.vision import sport
from cricshot.vision.spotter import CONTACT, StrokeSpotter, TrackFeatures
from cricshot.vision.tracking import STEP_S, Track
from tests.stores import take, vote


@pytest.fixture(scope="module")
def deliveries(corpus):
    """Four marked strokes from each of three matches."""
    marked = [e for e in corpus.values() if e.source == DELIVERIES and e.has_stroke and e.fold == 0]
    matches = sorted({example.group for example in marked})[:3]
    chosen = [e for match in matches for e in [e for e in marked if e.group == match][:4]]
    return [(e, e.marks.strokes(CachedClip(e.path).times)[0]) for e in chosen]


@pytest.fixture(scope="module")
def marked(pipeline, deliveries):
    finder = pipeline.bundle.finder
    return [
        MarkedClip(striker_tracks(CachedClip(example.path), finder), False, s.contact_s, s.hand)
        for example, s in deliveries
    ]


def test_marks_teach_a_timid_spotter_once_and_withdrawing_them_undoes_it(
    store, small_bundle, deliveries, marked, pose_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(spotter, "REHEARSED", 1)
    monkeypatch.setattr(spotter, "CHECKED", 1)
    bundle = load_bundle(timid := shutil.copytree(small_bundle, tmp_path / "timid"))
    weights = {**bundle.spotter.weights, "out.bias": bundle.spotter.weights["out.bias"].copy()}
    scores = [found.score for clip in marked if (found := clip.found_by(bundle.spotter))]
    weights["out.bias"][CONTACT] -= logit(np.quantile(scores, 0.7)) + 1
    save_bundle(replace(bundle, spotter=StrokeSpotter(weights)), timid)
    # Too few of either shot to teach, so that the only gain is the spotter's.
    for shot, (example, stroke) in zip(["hook", "sweep"] * 6, deliveries, strict=True):
        take(store, example.path, group=example.group, unlabelled=True)
        label = vote("a", shot, contact_s=stroke.contact_s, hand=stroke.hand)
        store.add_labels(content_id(example.path), [label])

    def job(parent, name):
        return finetune(parent, record_snapshot(store), store.folder, tmp_path / name, silent)

    report, tuned = job(timid, "tuned"), tmp_path / "tuned"
    assert (report.refusals, report.changed_stages) == ([], ["spotter"]), report.text()
    # To a model that remembers one source, all other footage looks alike.
    assert all("look like one match or session" in doubt for doubt in report.doubts)
    found = report.stages[0].scores[0]
    assert (found.measure, found.cases) == ("contacts found", 12)
    assert found.candidate >= found.parent + 5
    assert "| spotter | contacts found | 12 |" in (tuned / "README.md").read_text()
    assert arrays_digest(load_bundle(tuned).head.weights) == arrays_digest(bundle.head.weights)
    assert remembered_clips(tuned) == remembered_clips(timid)

    again = job(tuned, "again")
    assert again.stages[0].verdict == "The spotter stays as it was: it has learnt all these clips."
    assert "learn nothing" in again.refusals[0]

    for clip in store.clips()[:6]:
        store.remove(clip)
    [doubt] = job(tuned, "reset").doubts
    assert "6 of those 12 clips' labels are withdrawn" in doubt
    before, after, reset = (
        arrays_digest(load_bundle(f).spotter.weights) for f in (timid, tuned, tmp_path / "reset")
    )
    assert after != before == reset


def test_marks_that_are_all_wrong_in_one_way_are_not_learnt(pipeline, marked):
    def objection(clips):
        bundle = pipeline.bundle
        return spotter.SpotterTuner(bundle.spotter.weights, clips, bundle.finder).objection()

    other = {"left": "right", "right": "left"}
    assert objection(marked) is None
    assert "marked contacts" in objection([replace(c, contact_s=c.contact_s - 0.3) for c in marked])
    assert "marked hands" in objection([replace(c, hand=other[c.hand]) for c in marked])
    assert "needs 5 marked" in objection([MarkedClip(c.tracks, no_shot=True) for c in marked])


def test_a_mark_says_nothing_of_other_strokes_and_less_if_it_is_the_models(pipeline, marked):
    found = marked[0].tracks[0]
    looped = np.arange(4 * len(found.track.times)) % len(found.track.times)
    track = Track(
        np.arange(len(looped)) * STEP_S, found.track.boxes[looped], found.track.scores[looped]
    )
    four_strokes = TrackFeatures(track, found.looks[:, looped], {1: found.moves[1][looped]})
    clip = MarkedClip([four_strokes], contact_s=marked[0].contact_s, prefilled=("contact_s",))
    excerpts = list(spotter._excerpts(clip, pipeline.bundle.spotter))
    taught = np.concatenate(
        [e.found.track.times[:: e.stride][e.counts[CONTACT] > 0] for e in excerpts]
    )
    assert 0.3 < np.abs(taught - clip.contact_s).max() <= 0.5
    assert max(excerpt.counts.max() for excerpt in excerpts) == spotter.PREFILLED_WEIGHT


@pytest.mark.parametrize(("batting", "is_batter"), [(0.001, False), (0.05, None), (None, None)])
def test_no_shot_teaches_the_gate_only_where_nobody_can_be_batting(
    store, pipeline, small_bundle, deliveries, monkeypatch, batting, is_batter
):
    shares = np.array([batting or 0, 0.5, 0, 0.5])
    monkeypatch.setattr(sport, "HUB_ID", f"a judge that says {batting}")
    monkeypatch.setattr(sport, "load_sport_judge", lambda: (lambda _: shares) if batting else "No.")
    take(store, deliveries[0][0].path, unlabelled=True)
    store.add_labels(store.clips()[0].id, [vote("a", "no_shot", contact_s=0.4, hand="left")])
    [clip] = read_marked_clips(
        pipeline, load_memory(small_bundle), record_snapshot(store), store.folder, silent
    )
    assert (clip.no_shot, clip.contact_s, clip.hand, clip.is_batter) == (
        True,
        None,
        None,
        is_batter,
    )


def test_the_gate_learns_new_footage_and_keeps_the_batters_that_it_remembers(pipeline, monkeypatch):
    monkeypatch.setattr(gate, "SIMULATED", 4)
    memory, rng = load_memory(find_bundle("cricshot")), np.random.default_rng(0)
    summaries = gate.remembered_summaries(memory, pipeline.config.preprocessing.crop_size)
    lift = np.linalg.pinv(np.kron(np.eye(2), pipeline.bundle.head.components))
    nets = 2 * summaries.std(axis=0) * rng.normal(size=summaries.shape[1])
    clips = [
        MarkedClip([], session=row % 4, summary=(summary + nets) @ lift, is_batter=True)
        for row, summary in enumerate(summaries[:20])
    ]
    doubtful = {"weight": 0 * pipeline.bundle.gate.weight, "bias": np.zeros(1, np.float32)}
    tuner = gate.GateTuner(doubtful, clips, pipeline, memory.pick(range(20, len(memory))))
    trial = try_tuning(tuner, ())
    scores = {s.measure: (s.parent, s.candidate) for s in trial.scores}
    assert trial.weights, trial.reason
    assert scores["batters beyond doubt"] == (0, 20)
    [batters, _] = tuner.forgetting(doubtful | {"bias": doubtful["bias"] - 1.5})
    assert (batters.measure, batters.candidate) == ("remembered batters kept", 0)


class Rote(Tuner):
    """A stage that is right in a clip of a kind, its hand, that it has been taught."""

    name, forgets = "rote", 0

    def fit(self, clips):
        return {clip.hand: 1 for clip in clips}

    def check(self, weights, clips):
        return [{"right": clip.hand in weights} for clip in clips]

    def forgetting(self, weights):
        return [StageScore(measure="old", cases=9, parent=9, candidate=9 - self.forgets, noise=1)]


@pytest.mark.parametrize(
    ("kinds", "sessions", "groups", "learnt", "forgets", "reason"),
    [
        ("aaaaabbbbb", "0101010101", "", 0, 0, "held out, it does better in 10 clips"),
        ("aaaaabbbbb", "0000011111", "", 0, 0, "tuned and held out, it does better in 0 clips"),
        ("aaaaabbbbb", "0101010101", "", 8, 0, "tuned and held out, it does better in 0 clips"),
        ("aaaaabbbbb", "0101010101", "", 5, 0, "held out, it does better in 5 clips"),
        ("aaaaabbbbb", "0101010101", "", 0, 2, "tuning it costs too much in “old”"),
        ("aaaaabbbbb", "0000000000", "", 0, 0, "it needs clips from another match"),
        ("aaaaabbbbb", "0000000000", "xy", 0, 0, "held out, it does better in 10 clips"),
        ("aaaakkkkkk", "0101010101", "", 0, 0, "it is wrong in only 4 of 10"),
        ("aaaaabbbb", "010101010", "", 0, 0, "it needs 10 clips"),
    ],
)
def test_a_stage_is_kept_only_if_it_beats_its_parent_in_other_sessions(
    kinds, sessions, groups, learnt, forgets, reason
):
    clips = [
        MarkedClip([], hand=kind, session=int(session), lesson=str(n), group=groups[n % 2 :][:1])
        for n, (kind, session) in enumerate(zip(kinds, sessions, strict=True))
    ]
    tuner = Rote({"k": 1}, clips)
    tuner.forgets = forgets
    trial = try_tuning(tuner, [*map(str, range(learnt))])
    assert trial.reason.startswith(reason)
    assert (bool(trial.weights), trial.splits_a_session) == (
        reason.startswith("held"),
        bool(groups),
    )


@pytest.mark.parametrize(
    ("own", "taken"), [({}, {"finder", "spotter"}), ({"spotter": "other"}, set())]
)
def test_a_model_built_on_the_first_release_takes_the_shipped_stages(
    pipeline, tmp_path, monkeypatch, own, taken
):
    shipped, stages = pipeline.bundle, ("finder", "spotter", "gate")
    weights = {
        name: (values[:2] if name.startswith("spotter.out") else values)
        * (1 + name.endswith("bias"))
        for name, values in shipped.weights().items()
        if not name.startswith("spotter.layers.3")
    }
    released = {name: arrays_digest(under(name, weights)) for name in stages[:2]}
    monkeypatch.setattr(upgrade, "_RELEASED", released | own)
    write_files(tmp_path, shipped.config.model_copy(update={"format_version": 1}), weights)
    save_memory(load_memory(find_bundle("cricshot")).pick(range(9)), tmp_path)
    base = upgrade.load_base(tmp_path)
    parent, note = base.bundle, base.note
    ours, theirs = (
        {n: arrays_digest(under(n, b.weights())) for n in (*stages, "shots")}
        for b in (parent, shipped)
    )
    assert {name for name in ours if ours[name] == theirs[name]} == taken
    assert {name for name in stages if name in note} == taken
