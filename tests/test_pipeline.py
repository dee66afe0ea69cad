"""The shipped model, from file to answer."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import cricshot
from cricshot.errors import VideoError
from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.models.bundle import SHIPPED, fold_folder, load_bundle
from cricshot.models.config import Calibration, Support
from cricshot.pipeline import load_pipeline
from cricshot.video import reader
from cricshot.video.excerpts import Span, read_excerpt
from cricshot.video.reader import read_clip
from cricshot.vision.framing import Framing
from cricshot.vision.pixels import resize
from cricshot.vision.pose import PoseEstimator
from cricshot.vision.stroke import Overrides
from cricshot.vision.tracking import Pointer
from cricshot.wording import not_sure
from tests import videos


@pytest.fixture(scope="module")
def clip(pull_clip):
    return read_clip(pull_clip)


@pytest.fixture(scope="module")
def frames(clip):
    return [clip.rgb(i) for i in range(len(clip))]


@pytest.fixture(scope="module")
def clean(pipeline, clip):
    return pipeline.analyse(clip, "clean")


def without_fold(pipeline, fold):
    folder = fold_folder(SHIPPED / "cricshot", fold)
    return replace(pipeline, bundle=load_bundle(folder, pipeline.bundle.finder))


def test_one_call_names_the_shot(pull_clip):
    analysis = cricshot.classify(pull_clip)
    assert (analysis.status, analysis.shot, analysis.hand) == ("shot", "pull", "right")
    assert sum(analysis.probabilities.values()) == pytest.approx(1)
    assert 0 <= analysis.stroke.start_s < analysis.stroke.contact_s < analysis.stroke.end_s


def test_grad_cam_is_computed_only_when_the_evidence_is_read(pipeline, clip, monkeypatch):
    monkeypatch.setattr("cricshot.pipeline.stroke_heatmaps", spy := Mock(wraps=stroke_heatmaps))
    analysis = pipeline.analyse(clip, "a")
    assert analysis.to_dict()["shot"] == "pull" and not spy.called
    assert analysis.evidence is analysis.evidence
    assert spy.call_count == 1


def test_a_batter_who_plays_no_stroke_is_not_told_that_nobody_is_batting(pipeline, data_dir):
    [path] = data_dir.glob("wild/own/a9f39d*.mp4")
    assert pipeline.analyse(read_clip(path), "a").notes == ("No stroke was seen.",)


def test_a_bad_file_raises_a_named_error(tmp_path):
    (tmp_path / "a.mp4").touch()
    with pytest.raises(VideoError, match="empty"):
        cricshot.classify(tmp_path / "a.mp4")


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("shape", [(1, 2, 2), (25, 180, 320), (4, 400, 16)])
def test_blank_video_is_no_shot(pipeline, level, shape):
    blank = videos.clip_of(np.full((*shape, 3), level, np.uint8), np.arange(shape[0]) / 25)
    analysis = pipeline.analyse(blank, "blank")
    assert (analysis.status, analysis.shot, analysis.probabilities) == ("no_shot", None, {})


def test_a_model_that_never_saw_the_clip_finds_contact_and_shot(pipeline, corpus, pull_clip, clip):
    example = corpus[pull_clip.stem]
    analysis = without_fold(pipeline, example.fold).analyse(clip, "held out")
    assert analysis.shot == "pull"
    assert analysis.stroke.contact_s == pytest.approx(clip.times[example.marks.contact], abs=0.08)


def test_a_left_hander_gets_the_same_shot_and_mirrored_evidence(pipeline, clip, frames, clean):
    mirrored = pipeline.analyse(videos.clip_of([f[:, ::-1] for f in frames], clip.times), "left")
    assert (mirrored.shot, mirrored.hand) == (clean.shot, "left")
    maps = [a.evidence.heatmaps["pull"].sum(axis=0) for a in (clean, mirrored)]
    assert np.corrcoef(maps[0].ravel(), maps[1][:, ::-1].ravel())[0, 1] > 0.7


def test_the_skeleton_lies_on_the_striker_of_either_hand(pipeline, clip, frames):
    for pixels in (frames, [frame[:, ::-1] for frame in frames]):
        evidence = pipeline.analyse(videos.clip_of(pixels, clip.times), "a").evidence
        centres = np.median(evidence.skeletons[..., :2], axis=1)
        boxes = np.array([evidence.track.box_at(time) for time in evidence.times])
        assert ((boxes[:, :2] < centres) & (centres < boxes[:, 2:])).all(axis=1).mean() > 0.7


AWKWARD = {
    "phone.mov": {"codec": "libx265", "pix_fmt": "yuv420p10le", "rotation": (-90,)},
    "late start.ts": {"start_s": 7},
    "letterboxed.mkv": {"bars": 80},
    "old.avi": {"codec": "mpeg4"},
    "web.webm": {"codec": "libvpx-vp9", "container_options": {"live": "1"}},
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_file_gets_the_clean_files_answer(pipeline, clip, frames, clean, tmp_path, name):
    options = dict(AWKWARD[name])
    pixels = videos.with_bars(frames, rows=options.pop("bars", 0))
    if "rotation" in options:
        pixels = [np.rot90(frame) for frame in pixels]
    times, fps = clip.times + options.pop("start_s", 0), round(len(clip) / clip.duration_s)
    path = videos.encode(tmp_path / name, pixels, times, fps=fps, **options)
    awkward = pipeline.analyse(read_clip(path), name)
    assert (awkward.status, awkward.shot) == (clean.status, clean.shot)
    assert awkward.stroke.contact_s == pytest.approx(clean.stroke.contact_s, abs=0.02)
    assert awkward.confidence == pytest.approx(clean.confidence, abs=0.08)


def test_a_clip_that_is_packed_for_its_length_gets_the_same_answer(
    pipeline, pull_clip, clip, clean, monkeypatch
):
    a_minutes_share = reader.MAX_CLIP_BYTES * len(clip) / 1800
    monkeypatch.setattr(reader, "MAX_CLIP_BYTES", a_minutes_share)
    packed = pipeline.analyse(read_clip(pull_clip), "packed")
    assert packed.probabilities != clean.probabilities
    assert packed.probabilities == pytest.approx(clean.probabilities, abs=0.05)


def test_the_stroke_is_found_between_other_scenes(pipeline, clip, frames, clean):
    graphics = videos.scene(20, clip.width, clip.height)
    step_s = clip.times[1]
    reel = [*graphics, *frames, *graphics]
    analysis = pipeline.analyse(videos.clip_of(reel, np.arange(len(reel)) * step_s), "reel")
    assert analysis.shot == clean.shot
    assert analysis.stroke.contact_s == pytest.approx(
        clean.stroke.contact_s + 20 * step_s, abs=0.06
    )


def test_slow_motion_gets_the_same_shot_and_its_pace(pipeline, clip, frames, clean):
    analysis = pipeline.analyse(videos.clip_of(frames, clip.times * 4), "replay")
    assert (analysis.shot, clean.slowdown) == (clean.shot, 1)
    assert analysis.slowdown == pytest.approx(4, abs=1.5)
    assert analysis.stroke.contact_s == pytest.approx(clean.stroke.contact_s * 4, abs=0.25)


@pytest.mark.parametrize(
    ("name", "shot", "contact_s", "note"),
    [
        ("slow-2", "lofted", None, "slow motion"),
        ("mesh-4", "sweep", None, ""),
        ("dusk", "square_cut", 0.37, ""),
        ("tilted", "square_cut", 0.37, ""),
        ("small", "pull", 0.95, ""),
        ("sideways", "pull", 0.95, "sideways"),
        ("upside-down", "pull", 0.95, "upside down"),
    ],
)
def test_a_hard_copy_of_a_clip_is_right(pipeline, data_dir, name, shot, contact_s, note):
    analysis = pipeline.analyse(read_clip(data_dir / f"failing/{name}.mp4"), name)
    assert (analysis.shot, analysis.slowdown > 1) == (shot, name == "slow-2")
    assert note in " ".join(analysis.notes)
    assert contact_s is None or analysis.stroke.contact_s == pytest.approx(contact_s, abs=0.08)


def test_a_tilted_picture_is_levelled(pipeline, clip, clean):
    analysis = pipeline.analyse(Framing(tilt=-14).clip(clip), "")
    assert analysis.shot == clean.shot
    assert analysis.evidence.framing.tilt == pytest.approx(14, abs=2)
    assert any("levelled" in note for note in analysis.notes)


def test_a_plain_stroke_in_a_room_is_not_lost_to_the_gate(pipeline, data_dir, monkeypatch):
    monkeypatch.setattr(type(pipeline.bundle.gate), "__call__", lambda *_: 0.0)
    room = read_excerpt(data_dir / "wild/own/262f4b450a.mp4", Span(8, 10)).clip
    assert pipeline.analyse(room, "").contact_s == pytest.approx(1.08, abs=0.15)


def test_a_batter_who_is_forty_pixels_tall_is_found(pipeline, clip, frames, clean):
    box = clean.evidence.track.box_at(clean.stroke.contact_s)
    width, height = (round(side * 40 / (box[3] - box[1])) for side in (clip.width, clip.height))
    margins = ((300, 420 - height), (700, 580 - width), (0, 0))
    far = [np.pad(resize(frame, width, height), margins, "edge") for frame in frames]
    analysis = pipeline.analyse(videos.clip_of(far, clip.times), "far")
    assert analysis.stroke.contact_s == pytest.approx(clean.stroke.contact_s, abs=0.1)


def test_a_side_on_stroke_is_named_for_either_hand_but_never_as_sure(pipeline, data_dir):
    clip = read_clip(data_dir / "wild/own/818068460a.mp4")
    mirrored = videos.clip_of([clip.rgb(i)[:, ::-1] for i in range(len(clip))], clip.times)
    for seen, hand in ((clip, "right"), (mirrored, "left")):
        analysis = pipeline.analyse(seen, "side")
        assert (analysis.view, analysis.hand, analysis.status) == ("side", hand, "uncertain")
        assert analysis.shot == "defensive"


def test_baseball_is_refused_and_without_siglip_is_never_sure(pipeline, data_dir, monkeypatch):
    # No model has learnt from the repository of this fold's baseball.
    held_out = without_fold(pipeline, 4)
    clip = read_clip(data_dir / "wild/not_batting/e30674e3de.mp4")
    assert held_out.analyse(clip, "a").status == "no_shot"
    monkeypatch.setattr("cricshot.vision.sport.load_sport_judge", lambda: "The Hub is down.")
    analysis = held_out.analyse(clip, "a")
    assert (analysis.status, "The Hub is down." in " ".join(analysis.notes)) == ("uncertain", True)


def test_one_frame_is_never_a_sure_answer(pipeline, clip, clean):
    still = clip.rgb(clip.index_at(clean.stroke.contact_s))
    assert pipeline.analyse(videos.clip_of([still] * 25, np.arange(25) / 25), "a").status != "shot"


def test_pointing_picks_one_of_two_batters(pipeline, two_batters):
    clip = read_clip(two_batters.path)
    for hand, (x, y) in two_batters.places.items():
        pointer = Pointer(two_batters.contact_s, x * clip.width, y * clip.height)
        assert pipeline.analyse(clip, "nets", Overrides(pointer=pointer)).hand == hand


def test_it_needs_no_pose_model(clip, clean, tmp_path, monkeypatch):
    monkeypatch.setenv("CRICSHOT_POSE_MODEL", str(tmp_path / "absent.task"))
    assert load_pipeline().analyse(clip, "clean") == clean


def test_the_released_model_answers_with_pose_and_without(
    released_bundle, clip, pose_model, tmp_path, monkeypatch
):
    released = load_pipeline(released_bundle)
    analysis = released.analyse(clip, "a")
    assert (analysis.status, analysis.shot, analysis.view) == ("shot", "pull", "front")
    assert np.isfinite(analysis.evidence.skeletons).all()
    monkeypatch.setenv("CRICSHOT_POSE_MODEL", str(tmp_path / "absent.task"))
    without = load_pipeline(released_bundle).analyse(clip, "a")
    assert without.shot == "pull" and any("without pose" in note for note in without.notes)
    monkeypatch.setattr(PoseEstimator, "__call__", lambda _, c: np.full((len(c), 17, 6), np.nan))
    assert released.analyse(clip, "a").probabilities == pytest.approx(without.probabilities)


def test_the_released_model_reads_the_same_keypoints_as_ours(released_bundle, pipeline, clip):
    window = pipeline.propose(clip)[0].window(clip, [0])
    found = load_pipeline(released_bundle).extractor.keypoints(clip, window)
    assert np.array_equal(found, pipeline.extractor.keypoints(clip, window))


def configured(pipeline, **changes):
    config = pipeline.config.model_copy(update=changes)
    return replace(pipeline, bundle=replace(pipeline.bundle, config=config))


def test_a_shot_with_few_real_clips_is_named_only_with_its_family(pipeline, clip, clean):
    few = configured(pipeline, support={"pull": Support(real=9, simulated=400)})
    analysis = few.analyse(clip, "a")
    assert (analysis.status, analysis.shot, analysis.one_of) == (
        "uncertain",
        "pull",
        ("pull", "hook"),
    )
    assert analysis.choice.startswith("A pull or a hook (")
    assert "only 9 real clips" in analysis.notes[0]
    assert clean.one_of == ()
    alone = tuple(label.replace("hook", "swat") for label in pipeline.labels)
    assert configured(few, labels=alone).analyse(clip, "a").one_of == ()


def test_a_bowler_near_the_camera_does_not_hide_the_striker(pipeline, data_dir):
    analysis = pipeline.analyse(read_clip(data_dir / "wild/own/405b7df1e2.mp4"), "a")
    assert analysis.contact_s == pytest.approx(1.83, abs=0.15)
    assert analysis.evidence.track.box_at(1.83) == pytest.approx([254, 170, 286, 264], abs=25)


def test_a_model_that_can_never_be_sure_says_why(pipeline, clip):
    fusion = pipeline.config.calibration.fusions[0].model_copy(update={"sure_from": 1})
    analysis = configured(pipeline, calibration=Calibration(fusions=[fusion])).analyse(clip, "a")
    assert analysis.status == "uncertain"
    assert "too often wrong" in not_sure(analysis.notes)


def test_ordinary_test_videos_are_read_and_are_not_shots(pipeline, data_dir):
    paths = sorted((data_dir / "formats").iterdir())
    assert len(paths) == 23
    for path in paths:
        whole = read_clip(path)
        count = whole.index_at(0.6) + 1
        start = videos.clip_of(map(whole.rgb, range(count)), whole.times[:count])
        assert pipeline.analyse(start, path.name).status != "shot", path.name


def test_other_sports_are_not_shots_when_held_out(pipeline, corpus):
    others = [example for example in corpus.values() if example.source == "not_batting"]
    statuses = [
        without_fold(pipeline, e.fold).analyse(read_clip(e.path), "a").status for e in others
    ]
    assert statuses.count("no_shot") >= 10 and "shot" not in statuses
