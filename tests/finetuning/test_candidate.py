"""Fine-tuning on the shipped model's own memory, which needs no footage."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from cricshot.errors import ModelError
from cricshot.files import content_id
from cricshot.finetuning.candidate import fit_candidate
from cricshot.finetuning.class_selection import TrainingData, inherited, renamed_shots
from cricshot.finetuning.promotion import Comparison, forgetting, hardly_learnt
from cricshot.finetuning.replay import with_guesses
from cricshot.finetuning.sessions import find_sessions
from cricshot.finetuning.unseen import score_unseen
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.config import Support
from cricshot.models.head import probabilities
from cricshot.models.memory import MEMORY, Memory, MemoryClip, load_memory, save_memory
from cricshot.reports.candidate import Report, ShotScore
from tests import bundles


@pytest.fixture(scope="module")
def shipped():
    return load_memory(find_bundle("cricshot"))


@pytest.fixture(scope="module")
def parent(small_bundle):
    return load_bundle(small_bundle), load_memory(small_bundle)


@pytest.fixture(scope="module")
def unseen(shipped, parent):
    """Clips that the parent does not remember, by default from its own source."""
    known = {clip.id for clip in parent[1].clips}

    def of(shot, source):
        clips = enumerate(shipped.clips)
        return [i for i, c in clips if (c.label, c.source) == (shot, source) and c.id not in known]

    def choose(shots, rows, source="sensei"):
        return shipped.pick([row for shot in shots for row in of(shot, source)[rows]])

    return choose


def answers(bundle, memory):
    shares = probabilities(
        bundle.head.logits(memory.batch), memory.batch, bundle.config.calibration
    )
    return [bundle.config.labels[i] for i in shares.argmax(axis=1)]


def recall(bundle, memory):
    return np.mean(
        [a == c.label for a, c in zip(answers(bundle, memory), memory.clips, strict=True)]
    )


def teach(parent, clips, labels=None, folds=None):
    """Fine-tune on a store that holds just these clips, each in a group of its own."""
    bundle, remembered = parent
    labels = labels or [clip.label for clip in clips.clips]
    folds = folds or [clip.fold for clip in clips.clips]
    held_out = {clip.id: clip.guess for clip in remembered.clips}
    rows = tuple(
        MemoryClip(
            id=clip.id,
            label=label,
            source="ours",
            fold=fold,
            group=clip.id,
            store="s",
            guess=held_out.get(clip.id, guess),
        )
        for clip, label, fold, guess in zip(
            clips.clips, labels, folds, answers(bundle, clips), strict=True
        )
    )
    memory = remembered.pick(inherited(remembered.clips, "s", rows)) + Memory(rows, clips.batch)
    data = TrainingData(memory, dict.fromkeys(clip.id for clip in rows), "s")
    report = Report(name="child", parent="small", snapshot="0", store_clips=len(rows))
    return fit_candidate(bundle, remembered, data, report)


def spread(clips):
    """The folds that a store gives to clips without a group."""
    return [row % 5 for row in range(len(clips))]


def stored_folds(memory):
    return [clip.fold for clip in memory.clips if clip.store]


@pytest.fixture(scope="module")
def nets(shipped, corpus):
    """One net session's clips of these shots."""
    ids = {content_id(e.path) for e in corpus.values() if e.group == "battingedge-43"}
    return lambda *shots: shipped.pick(
        [i for i, clip in enumerate(shipped.clips) if clip.id in ids and clip.label in shots]
    )


@pytest.fixture(scope="module")
def cuts_and_others(unseen):
    """Fifteen cuts from several matches, and then six other strokes in like footage."""
    first, *rest = (
        unseen(shots, np.s_[:count], source)
        for shots, count in ((["square_cut"], 5), (["cover_drive", "pull"], 1))
        for source in ("battingedge", "commentary", "deliveries")
    )
    return sum(rest, first)


@pytest.fixture(scope="module")
def child(parent, cuts_and_others):
    return teach(parent, cuts_and_others, folds=spread(cuts_and_others))


def test_a_new_shot_grows_the_head_and_the_old_ones_stay(parent, unseen, child):
    report = child.report
    assert (report.refusals, report.doubts, report.new_shots) == ([], [], ["square_cut"])
    assert recall(child.bundle, unseen(["square_cut"], np.s_[15:], "battingedge")) >= 0.6
    old = unseen(bundles.LABELS, np.s_[:])
    assert recall(child.bundle, old) >= recall(parent[0], old) - 0.05
    assert len(child.memory) == len(parent[1]) + 21


def test_a_shot_alone_in_its_footage_is_in_doubt_whatever_was_imported_with_it(parent, unseen):
    clips = unseen(["square_cut"], np.s_[:15], "deliveries") + unseen(["pull"], np.s_[:5])
    candidate = teach(parent, clips)
    assert candidate.bundle
    assert "Square cut is nearly the only shot labelled" in candidate.report.doubts[-1]
    assert candidate.report.doubts[-1] in candidate.report.text()
    assert "In doubt" not in candidate.report.text(with_refusals=False)


def test_a_new_shot_from_one_session_is_in_doubt(parent, nets):
    clips = nets("pull", "cover_drive")
    labels = [clip.label.replace("pull", "net_swat") for clip in clips.clips]
    candidate = teach(parent, clips, labels, spread(clips))
    assert "net_swat" in candidate.bundle.config.labels
    [doubt] = candidate.report.doubts
    assert "The clips of Net swat look like one match or session" in doubt


def test_one_sessions_clips_do_not_vouch_for_each_others_wrong_label(parent, nets):
    clips = nets("cover_drive")
    candidate = teach(parent, clips, ["pull"] * len(clips), spread(clips))
    assert "only while clips that look like one match" in candidate.report.doubts[0]


def test_a_session_is_held_out_together_and_not_compared_with_flattered_answers(parent, nets):
    clips = nets("cover_drive", "pull")
    learnt = tuple(
        clip.model_copy(update={"store": "s", "group": f"day {fold}", "fold": fold})
        for clip, fold in zip(clips.clips, spread(clips), strict=True)
    )
    memory = parent[1] + Memory(learnt, clips.batch)
    joined = find_sessions(memory, bundles.LABELS, memory.clips[:-1]).memory
    assert len({*stored_folds(joined)}) == 1
    assert [clip for clip in joined.clips if clip.guess] == list(parent[1].clips)
    held_out = with_guesses(joined, bundles.LABELS, np.ones((len(joined), 3)))
    assert find_sessions(held_out, bundles.LABELS, held_out.clips).memory.clips == held_out.clips


def test_a_copy_of_a_remembered_clip_is_held_out_with_it(parent):
    originals = parent[1].pick([0, 30, 60])
    copies = tuple(
        clip.model_copy(update={"id": n, "group": n, "store": "s", "fold": (clip.fold + 1) % 5})
        for n, clip in zip("abc", originals.clips, strict=True)
    )
    memory = parent[1] + Memory(copies, originals.batch)
    joined = find_sessions(memory, bundles.LABELS, parent[1].clips).memory
    assert stored_folds(joined) == [clip.fold for clip in originals.clips]


def test_a_model_that_forgets_a_shot_and_its_clips_is_in_doubt(child, cuts_and_others):
    candidate = teach((child.bundle, child.memory), cuts_and_others.pick(range(15, 21)))
    assert candidate.bundle.config.labels == bundles.LABELS
    dropped, forgotten = candidate.report.doubts
    assert "no longer knows Square cut" in dropped
    assert "forgets 15 of the 21 clips of yours" in forgotten


@pytest.mark.parametrize(
    ("had", "lost", "doubted"),
    [
        ((15, 0), (1, 0), False),
        ((15, 0), (2, 0), True),
        ((1, 0), (1, 0), True),
        ((500, 5), (9, 1), False),
        ((500, 5), (11, 0), True),
        ((500, 5), (0, 2), True),
    ],
)
def test_only_a_few_clips_may_be_forgotten_unasked(had, lost, doubted):
    def clips(counts):
        return [
            MemoryClip(id=f"{shot}{n}", label=shot, source="", fold=0, store="s")
            for shot, count in zip("ab", counts, strict=True)
            for n in range(count)
        ]

    assert bool(forgetting(clips(had), clips(np.subtract(had, lost)), "s")) == doubted


def test_a_renamed_shot_is_the_same_shot(child, cuts_and_others):
    labels = [clip.label.replace("square_cut", "slash") for clip in cuts_and_others.clips]
    parent = (child.bundle, child.memory)
    report = teach(parent, cuts_and_others, labels, spread(cuts_and_others)).report
    assert (report.refusals, report.doubts, report.new_shots) == ([], [], [])
    assert report.notes == ["Square cut is now called Slash."]
    assert report.shots[-1].shot == "slash"
    assert report.shots[-1].parent == report.shots[-1].candidate > 0.5


@pytest.mark.parametrize(
    ("now", "renames"),
    [
        ("xxxbbb", {"a": "x"}),
        ("xxbbbb", {"a": "x"}),
        ("bbbaaa", {"a": "b", "b": "a"}),
        ("xxabbb", {}),
        ("bbbbbb", {}),
        ("xxxxxx", {}),
        ("x", {}),
    ],
)
def test_a_rename_is_told_from_a_split_a_merger_and_a_loss(now, renames):
    before, after = (
        [MemoryClip(id=str(n), label=shot, source="", fold=0) for n, shot in enumerate(shots)]
        for shots in ("aaabbb", now)
    )
    assert renamed_shots(before, after, "ab") == renames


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
    comparison = Comparison(
        labels, truths, np.eye(2)[guesses], labels, answered, guesses == truths, truths == 0
    )
    assert bool(comparison.refusals()) == refused


def test_true_labels_are_promoted(parent, unseen):
    report = teach(parent, unseen(bundles.LABELS, np.s_[:5])).report
    assert (report.refusals, report.doubts) == ([], [])


@pytest.mark.parametrize(("each", "seed"), [(5, 0), (20, 2)])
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
    fewer = TrainingData(remembered.pick(range(len(remembered) - 22)), {}, "s")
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
    comparison = Comparison(
        labels, truths, shares, labels, np.ones(1000, bool), parent_right, np.zeros(1000, bool)
    )
    assert [
        text.removeprefix("recall of ").split(" fell")[0] for text in comparison.refusals()
    ] == refused


@pytest.mark.parametrize(("count", "lost", "falls"), [(1, 1, False), (4, 2, False), (4, 3, True)])
def test_a_clip_or_two_of_a_scarce_shot_are_noise(count, lost, falls):
    truths, labels = np.repeat([0, 1], [count, 500]), ("scarce", "common")
    shares = np.eye(2)[np.repeat([1, 0, 1], [lost, count - lost, 500])]
    every = np.ones(len(truths), bool)
    assert (
        bool(Comparison(labels, truths, shares, labels, every, every, ~every).refusals()) == falls
    )


def test_a_shot_that_only_comes_with_the_shipped_model_is_no_loss_to_the_user(parent, unseen):
    bundle, remembered = parent
    # The model that takes the place of theirs claims a shot that no training will keep.
    odd = unseen(bundles.LABELS, np.s_[:2])
    claims = {"label": "helicopter", "guess": "helicopter"}
    remembered += Memory(tuple(c.model_copy(update=claims) for c in odd.clips), odd.batch)
    support = {"helicopter": Support(real=len(odd), simulated=400)}
    changes = {"labels": (*bundles.LABELS, "helicopter", "switch_hit"), "support": support}
    shipped = replace(bundle, config=bundle.config.model_copy(update=changes))
    report = Report(name="child", parent="small", snapshot="0", store_clips=0, upgraded=True)
    data = TrainingData(remembered, {}, "s")
    candidate = fit_candidate(shipped, remembered, data, report, replaced=bundle)
    assert (report.refusals, report.doubts, report.new_shots) == ([], [], ["helicopter"])
    assert "helicopter" in candidate.bundle.config.labels
    assert report.notes == [
        "It lacks Switch hit, as none of that shot's clips still has its label."
    ]


def test_a_new_shot_that_is_mostly_missed_is_named():
    scores = [ShotScore(shot=s, clips=15, candidate=n / 15) for s, n in (("dab", 1), ("swat", 8))]
    [note] = hardly_learnt(scores)
    assert note.startswith("Dab is named in only 7% of its held-out clips.")


def test_a_memory_survives_saving_again_and_again(parent, small_bundle, tmp_path):
    shutil.copy(small_bundle / "config.json", tmp_path)
    memory = parent[1]
    for _ in range(3):
        save_memory(memory, tmp_path)
        memory = load_memory(tmp_path)
    assert memory.clips == parent[1].clips
    for name, (features, present) in parent[1].batch.items():
        assert np.array_equal(memory.batch[name][1], present)
        assert (memory.batch[name][0] - features).std() < 0.03 * features.std()
    (tmp_path / MEMORY).write_bytes(b"")
    with pytest.raises(ModelError, match="missing or damaged"):
        load_memory(tmp_path)


def test_a_memory_of_another_version_of_a_stream_is_refused(small_bundle, tmp_path):
    config = shutil.copytree(small_bundle, tmp_path / "model") / "config.json"
    fields = json.loads(config.read_text())
    fields["streams"]["motion"] = 2
    config.write_text(json.dumps(fields))
    with pytest.raises(ModelError, match="features of other streams"):
        load_memory(config.parent)


def test_the_shipped_memory_belongs_to_the_shipped_weights(shipped):
    bundle = load_bundle(find_bundle("cricshot"))
    taught = shipped.pick(
        [i for i, c in enumerate(shipped.clips) if c.label in bundle.config.labels]
    )
    assert all(clip.guess for clip in taught.clips)
    assert recall(bundle, taught) > 0.95


def test_a_fall_in_footage_that_no_memory_holds_is_seen():
    parent = load_bundle(find_bundle("cricshot"))
    greedy = 4 * np.equal(parent.config.labels, "square_cut").astype("f4")
    scores = [
        score_unseen(parent, replace(parent, head=parent.head.shifted(offsets)), ())
        for offsets in (0 * greedy, greedy)
    ]
    assert [score.has_fallen for score in scores] == [False, True]
    assert scores[0].parent > 0.7
