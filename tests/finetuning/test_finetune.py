"""Fine-tuning on real clips."""

from dataclasses import replace

import numpy as np
import pytest

from cricshot.cli.main import main
from cricshot.dataset.snapshot import record_snapshot
from cricshot.errors import DataError, ModelError
from cricshot.finetuning import backbone
from cricshot.finetuning.candidate import finetune
from cricshot.finetuning.class_selection import collect_data
from cricshot.finetuning.replay import HeldOut, fit_memory
from cricshot.models.bundle import save_bundle
from cricshot.models.memory import load_memory, remembered_clips
from cricshot.pipeline import load_pipeline
from cricshot.progress import silent
from tests import bundles
from tests.stores import add_clips, take, vote

pytestmark = pytest.mark.usefixtures("pose_model")


def test_a_marked_contact_and_hand_overrule_the_spotter(pipeline, pull_clip):
    spotted = pipeline.predict_file(pull_clip)
    marked = pipeline.predict_file(pull_clip, spotted.proposal.stroke.contact_s - 0.16, "left")
    before, after = spotted.features.window, marked.features.window
    assert (before.mirrored, after.mirrored) == (False, True)
    assert after.frames[after.slots == 3] < before.frames[before.slots == 3]


def test_a_label_that_is_withdrawn_is_forgotten(store, small_bundle, clips_of, tmp_path):
    for path in clips_of("cover_drive", 2):
        take(store, path, source="A. Player", label="cover_drive")
    [empty] = add_clips(store, tmp_path / "A. Player", 1, label="pull")
    first, second = tmp_path / "first", tmp_path / "second"
    assert main(["train", "--model", str(small_bundle), "--out", str(first)]) == 0
    assert sum(clip.store == store.id for clip in remembered_clips(first)) == 2
    card = (first / "README.md").read_text()
    assert "Terms and credit" in card
    assert f"No batter was found in 1 clip: {empty.id[:10]}." in card
    assert empty.name not in card
    assert not any(b"A. Player" in path.read_bytes() for path in first.iterdir())

    disputed = next(clip for clip in store.clips() if clip != empty)
    store.path(disputed).unlink()
    with pytest.raises(DataError, match="missing or damaged"):
        finetune(first, record_snapshot(store), store.folder, second, silent)
    store.add_labels(disputed.id, [vote("b", "flick")])
    [doubt] = finetune(first, record_snapshot(store), store.folder, second, silent).doubts
    assert f"{disputed.id[:10]}. Settle or label them again" in doubt
    before, after = ({clip.id for clip in remembered_clips(folder)} for folder in (first, second))
    assert after == before - {disputed.id}


def test_nothing_is_learnt_without_the_pose_model(
    store, small_bundle, clips_of, tmp_path, monkeypatch
):
    take(store, *clips_of("pull", 1), label="pull")
    monkeypatch.setenv("CRICSHOT_POSE_MODEL", str(tmp_path / "absent.task"))
    steps, snapshot, out = [], record_snapshot(store), tmp_path / "out"
    with pytest.raises(ModelError, match=r"needs the pose model.*could not be"):
        finetune(small_bundle, snapshot, store.folder, out, lambda step, _: steps.append(step))
    assert (steps, out.exists()) == (["Loading the model"], False)


def test_a_parent_is_not_scored_on_a_match_that_it_trained_on(store, small_bundle, clips_of):
    first, same_match, other = clips_of("cover_drive", 3)
    parent = load_pipeline(small_bundle)
    take(store, first, label="cover_drive", group="final")
    memory = collect_data(
        parent, load_memory(small_bundle), record_snapshot(store), store.folder
    ).memory
    take(store, same_match, label="cover_drive", group="final")
    take(store, other, label="cover_drive", group="semi-final")
    clips = collect_data(parent, memory, record_snapshot(store), store.folder).memory.clips
    assert [clip.id for clip in clips if not clip.guess] == [store.find(same_match.name).id]


def test_a_tuned_backbone_is_saved_and_used(store, small_bundle, clips_of, tmp_path, monkeypatch):
    monkeypatch.setattr(backbone, "MOST_STEPS", 2)
    paths = [*clips_of("cover_drive", 1), *clips_of("pull", 1)]
    for path, shot in zip(paths, ("cover_drive", "pull"), strict=True):
        take(store, path, label=shot)
    parent, snapshot = load_pipeline(small_bundle), record_snapshot(store)
    data = collect_data(parent, load_memory(small_bundle), snapshot, store.folder)
    memory, bundle = data.memory, parent.bundle
    tuner = backbone.BackboneTuner(bundle, memory, bundles.LABELS, data.windows, "cpu")
    head = fit_memory(memory, bundles.LABELS, bundle)

    frozen = HeldOut(head.logits(memory.batch), {}, {0: head})
    changed = tuner.hold_out(frozen, silent)["appearance"] != frozen.logits["appearance"]
    assert changed.any(axis=1).tolist() == [clip.fold == 0 for clip in memory.clips]

    head, weights = tuner.fit(head)
    assert {name.split(".")[2] for name in weights} == {"10", "11"}
    save_bundle(replace(bundle, head=head, tuned=weights), tmp_path / "tuned")
    tuned = load_pipeline(tmp_path / "tuned")
    outputs = [tuned.predict_file(path) for path in paths]
    assert [tuned.labels[o.probabilities.argmax()] for o in outputs] == ["cover_drive", "pull"]
    tokens = (o.features.maps["appearance"] for o in (outputs[0], parent.predict_file(paths[0])))
    assert not np.array_equal(*tokens)
    # The next round starts from the pretrained backbone again, as the memory does.
    again = collect_data(tuned, load_memory(small_bundle), snapshot, store.folder).memory
    assert np.array_equal(again.batch["appearance"][0], memory.batch["appearance"][0])


def test_drift_carries_over_to_clips_without_pixels():
    rng = np.random.default_rng(0)
    seen, unseen = rng.normal(size=(2, 50, 1024))
    turn, shift = np.eye(64) + rng.normal(size=(64, 64)) / 40, rng.normal(size=64) / 5

    def tuned(features):
        return (features.reshape(-1, 64) @ turn + shift).reshape(features.shape)

    error = (backbone.drifted(unseen, seen, tuned(seen)) - tuned(unseen)).std()
    assert error < 0.2 * (unseen - tuned(unseen)).std()
