"""Fine-tuning on real clips."""

import json
import shutil

import numpy as np
import pytest

from cricshot.cli.main import main
from cricshot.dataset.snapshot import record_snapshot
from cricshot.errors import DataError
from cricshot.finetuning.candidate import finetune
from cricshot.finetuning.class_selection import collect_data
from cricshot.finetuning.upgrade import load_base
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.memory import Memory, load_memory, remembered_clips, save_memory
from cricshot.pipeline import load_pipeline
from cricshot.progress import silent
from cricshot.reports.candidate import Report
from cricshot.reports.model_card import write_tuned_card
from tests.stores import add_clips, take, vote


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
    assert "Terms and credit" in card and "**Never sure of:** none." in card
    learnt = sum(clip.label == "cover_drive" for clip in remembered_clips(first))
    assert f"| real clips | simulated |\n| --- | --- | --- |\n| cover_drive | {learnt} |" in card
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


def test_a_carried_over_card_keeps_its_terms_and_credits_the_new_stages(pipeline, tmp_path):
    (tmp_path / "README.md").write_text("## Terms and credit\n\nOur club's clips.\n")
    report = Report(name="new", parent="old", snapshot="0", store_clips=1, upgraded=True)
    write_tuned_card(tmp_path, pipeline.config, report, tmp_path)
    about, terms = (tmp_path / "README.md").read_text().split("## Terms and credit")
    assert "**Never sure of:** `helicopter`" in about
    assert terms.index("Our club's clips.") < terms.index("| wild |")


def test_what_a_user_taught_the_released_model_is_carried_over(released_bundle, tmp_path):
    memory, parent = load_memory(released_bundle), load_bundle(released_bundle)
    changes = {"label": "bouncer_swat", "store": "theirs", "group": "final"}
    clips = [c.model_copy(update=changes) if c.label == "hook" else c for c in memory.clips]
    labels = tuple(label.replace("hook", "bouncer_swat") for label in parent.config.labels)
    folder = shutil.copytree(released_bundle, tmp_path / "theirs")
    config = json.loads((folder / "config.json").read_text()) | {"labels": labels}
    (folder / "config.json").write_text(json.dumps(config))
    save_memory(Memory(tuple(clips), memory.batch), folder)

    base, shipped = load_base(folder), load_memory(find_bundle("cricshot"))
    assert "bouncer_swat" in base.replaced.config.labels
    assert "reverse_sweep" in base.bundle.config.labels
    assert len(base.memory) >= len(shipped)
    theirs = base.memory.split(lambda clip: clip.store == "theirs")[0]
    assert len(theirs) == sum(clip.label == "hook" for clip in memory.clips)
    # Their files are not here, so the new heads must know them by the old features alone.
    logits = base.bundle.head.logits(theirs.batch)
    assert not logits["keypoints"].any()
    for name in ("appearance", "motion"):
        guesses = np.array(base.bundle.config.labels)[logits[name].argmax(axis=1)]
        assert np.mean(guesses == "hook") > 0.7
