"""Fine-tuning on the shipped model's own memory, which needs no footage."""

import numpy as np
import pytest
import torch

from cricshot.errors import ModelError
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.memory import MEMORY, Memory, load_memory, save_memory
from cricshot.models.shot_model import probabilities
from cricshot.reports.candidate import Report
from cricshot.training.candidate import fit_candidate
from cricshot.training.gather import Gathered
from cricshot.training.promotion import Trial
from tests import bundles


@pytest.fixture(scope="module")
def shipped():
    return load_memory(find_bundle("cricshot"))


@pytest.fixture(scope="module")
def parent(small_bundle):
    return load_bundle(small_bundle), load_memory(small_bundle)


@pytest.fixture(scope="module")
def unseen(shipped, parent):
    """Clips that the parent does not remember, from its own source if that has the shot."""
    known = {clip.id for clip in parent[1].clips}

    def of(shot):
        source = "battingedge" if shot == "square_cut" else "sensei"
        clips = enumerate(shipped.clips)
        return [i for i, c in clips if (c.label, c.source) == (shot, source) and c.id not in known]

    def choose(shots, rows):
        return shipped.pick([row for shot in shots for row in of(shot)[rows]])

    return choose


def answers(bundle, memory):
    shares = probabilities(
        bundle.shots.logits(memory.batch), memory.batch, bundle.config.calibration
    )
    return [bundle.config.labels[i] for i in shares.argmax(dim=1)]


def recall(bundle, memory):
    return np.mean(
        [a == c.label for a, c in zip(answers(bundle, memory), memory.clips, strict=True)]
    )


def teach(parent, clips, labels=None):
    bundle, remembered = parent
    labels = labels or [clip.label for clip in clips.clips]
    rows = tuple(
        clip.model_copy(update={"label": label, "guess": guess, "store": "s", "source": "ours"})
        for clip, label, guess in zip(clips.clips, labels, answers(bundle, clips), strict=True)
    )
    gathered = Gathered(remembered + Memory(rows, clips.batch), dict.fromkeys(c.id for c in rows))
    report = Report(name="child", parent="small", snapshot="0", store_clips=len(rows))
    return fit_candidate(bundle, remembered, gathered, report)


def test_a_new_shot_grows_the_head_and_the_old_ones_stay(parent, unseen):
    candidate = teach(parent, unseen(["square_cut"], np.s_[:15]))
    assert (candidate.report.refusals, candidate.report.new_shots) == ([], ["square_cut"])
    assert recall(candidate.bundle, unseen(["square_cut"], np.s_[15:])) >= 0.6
    old = unseen(bundles.LABELS, np.s_[:])
    assert recall(candidate.bundle, old) >= recall(parent[0], old) - 0.05
    assert len(candidate.memory) == len(parent[1]) + 15
    assert "other shots in that footage may be taken for it" in candidate.report.notes[0]


def test_one_wrong_shot_for_a_whole_batch_is_refused(parent, unseen):
    candidate = teach(parent, unseen(["cover_drive"], np.s_[:8]), ["pull"] * 8)
    assert candidate.bundle is None


@pytest.mark.parametrize(
    ("count", "agree", "refused"), [(2, 0, False), (8, 4, False), (8, 1, True)]
)
def test_labels_too_alike_to_shuffle_must_not_mostly_disagree(count, agree, refused):
    truths = np.repeat([0, 1], [count, 20])
    guesses = np.repeat([0, 1], [agree, len(truths) - agree])
    labels, answered = ("a", "b"), np.ones(len(truths), bool)
    trial = Trial(
        labels, truths, np.eye(2)[guesses], labels, answered, guesses == truths, truths == 0
    )
    assert bool(trial.refusals()) == refused


def test_true_labels_are_promoted(parent, unseen):
    assert teach(parent, unseen(bundles.LABELS, np.s_[:5])).report.refusals == []


@pytest.mark.parametrize(("each", "seed"), [(5, 0), (5, 1), (20, 2)])
def test_shuffled_labels_are_refused(parent, unseen, each, seed):
    clips = unseen(bundles.LABELS, np.s_[:each])
    labels = np.random.default_rng(seed).permutation([clip.label for clip in clips.clips]).tolist()
    candidate = teach(parent, clips, labels)
    assert candidate.bundle is None
    assert "no better than chance" in candidate.report.refusals[-1]


def test_a_made_up_shot_is_left_out_and_the_rest_is_learnt(parent, unseen):
    mixed, true = unseen(bundles.LABELS, np.s_[:4]), unseen(bundles.LABELS, np.s_[4:9])
    candidate = teach(parent, mixed + true, ["muddle"] * 12 + [clip.label for clip in true.clips])
    assert candidate.bundle.config.labels == bundles.LABELS
    assert "muddle was left out" in candidate.report.notes[0]


def test_a_known_shot_is_not_forgotten_unasked(parent):
    bundle, remembered = parent
    fewer = Gathered(remembered.pick(range(len(remembered) - 22)), {})
    report = Report(name="child", parent="small", snapshot="0", store_clips=0)
    assert fit_candidate(bundle, remembered, fewer, report).report.refusals == [
        "it would forget pull."
    ]


def test_too_few_clips_teach_nothing_and_the_report_says_how_many_more(parent, unseen):
    report = teach(parent, unseen(["hook"], np.s_[:7])).report
    assert report.notes == ["hook needs 3 more clips."]
    assert "learn nothing" in report.refusals[0]


@pytest.mark.parametrize(
    ("lost", "refused"),
    [((0, 0), []), ((3, 15), []), ((8, 0), ["rare"]), ((0, 21), ["the old shots"])],
)
def test_each_shot_is_held_to_its_own_noise(lost, refused):
    truths = np.repeat([0, 1], [20, 980])
    parent_right = np.arange(1000) % 5 < 4
    right = parent_right.copy()
    for shot, count in enumerate(lost):
        right[np.flatnonzero(parent_right & (truths == shot))[:count]] = False
    shares, labels = np.eye(2)[np.where(right, truths, 1 - truths)], ("rare", "common")
    trial = Trial(
        labels, truths, shares, labels, np.ones(1000, bool), parent_right, np.zeros(1000, bool)
    )
    assert [
        text.removeprefix("recall of ").split(" fell")[0] for text in trial.refusals()
    ] == refused


def test_a_memory_survives_saving_again_and_again(parent, tmp_path):
    memory = parent[1]
    for _ in range(3):
        save_memory(memory, tmp_path)
        memory = load_memory(tmp_path)
    assert memory.clips == parent[1].clips
    for name, (features, present) in parent[1].batch.items():
        assert torch.equal(memory.batch[name][1], present)
        assert (memory.batch[name][0] - features).std() < 0.03 * features.std()
    (tmp_path / MEMORY).write_bytes(b"")
    with pytest.raises(ModelError, match="missing or damaged"):
        load_memory(tmp_path)


def test_the_shipped_memory_belongs_to_the_shipped_weights(shipped):
    bundle = load_bundle(find_bundle("cricshot"))
    taught = shipped.pick(
        [i for i, c in enumerate(shipped.clips) if c.label in bundle.config.labels]
    )
    assert all(clip.guess for clip in taught.clips)
    assert recall(bundle, taught) > 0.95
