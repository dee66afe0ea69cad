"""The marks of made clips must follow their pictures."""

import numpy as np
import pytest

from cricshot.dataset.examples import MarkedStroke, load_wild
from cricshot.training.hardship import HarderCopy
from cricshot.training.simulated import SimulatedClip
from cricshot.training.strokes import harder_examples
from tests import videos

STROKE = MarkedStroke(1.0, "left", "front", 1, backlift_s=0.8, finish_s=1.3)


@pytest.mark.parametrize("seed", range(25))
def test_a_copy_shows_each_event_when_its_marks_say(seed):
    copy = HarderCopy.of([STROKE], (0, 2), seed)
    assert copy.strokes
    for stroke in copy.strokes:
        events_s = [stroke.backlift_s, stroke.contact_s, stroke.finish_s]
        shown = np.interp(events_s, np.arange(len(copy.moments)) / 25, copy.moments)
        assert shown == pytest.approx([0.8, 1, 1.3], abs=0.01)
        assert stroke.finish_s - stroke.backlift_s == pytest.approx(0.5 * stroke.slowdown)


def test_a_copy_is_the_same_each_time_and_differs_by_its_seed():
    clip = videos.clip_of(videos.scene(50), np.arange(50) / 25)
    first, again, other = (
        HarderCopy.of([STROKE], (0, 1.9), seed).clip(clip).rgb(9) for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


def test_only_a_simulated_shot_is_marked_as_a_stroke():
    clips = [SimulatedClip.of(seed) for seed in range(40)]
    assert not any(clip.strokes for clip in clips if not clip.is_batter)
    strokes = [(stroke, clip) for clip in clips for stroke in clip.strokes]
    assert {stroke.view for stroke, _ in strokes} == {"front", "side", "behind"}
    for stroke, clip in strokes:
        assert 0 < stroke.backlift_s < stroke.contact_s < len(clip.moments) * 0.08


def test_a_repository_and_its_copies_lie_in_one_fold_and_teach_no_shot(data_dir):
    wild = load_wild(data_dir)
    examples = wild + harder_examples(wild)
    assert len({(e.group, e.fold) for e in examples}) == len({e.group for e in wild}) > 30
    assert not any(example.label for example in examples)
