"""Score a bundle's five twins, each on the fold that it never saw, through the whole pipeline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from cricshot.analysis import Analysis
from cricshot.dataset.examples import NOT_BATTING, load_corpus
from cricshot.dataset.folds import FOLDS
from cricshot.errors import ModelError
from cricshot.models.bundle import fold_folder, load_bundle
from cricshot.pipeline import Pipeline
from cricshot.training.folds import check_folds
from cricshot.training.metrics import Answer
from cricshot.training.senses import cached_senses, view_shelf
from cricshot.training.traces import Traced, trace_all
from cricshot.training.views import Viewed, view_all
from cricshot.video.reader import read_clip


@dataclass(frozen=True)
class Evaluation:
    with_pose: Sequence[Answer]
    without_pose: Sequence[Answer]


def fold_pipelines(folder: Path) -> list[Pipeline]:
    """For each fold, the pipeline that was trained without it."""
    whole = load_bundle(folder)
    if not all(fold_folder(folder, fold).is_dir() for fold in FOLDS):
        raise ModelError(
            f"{folder} has no folds/, and a model cannot be scored on clips that it trained on."
        )
    senses = cached_senses(whole.config.backbone, whole.config.preprocessing)
    return [Pipeline(load_bundle(fold_folder(folder, f), whole.finder), senses) for f in FOLDS]


def viewed_corpus(data: Path, folder: Path) -> list[Viewed]:
    """The data folder's strokes, as marked and as the bundle's twins spot them."""
    pipelines = fold_pipelines(folder)
    first = pipelines[0].bundle
    return view_all(
        trace_all(load_corpus(data), first.finder),
        [pipeline.bundle.spotter for pipeline in pipelines],
        pipelines[0].senses,
        first.config.preprocessing.offsets_s,
        view_shelf(first.config.backbone, first.config.preprocessing),
    )


def evaluate(data: Path, folder: Path) -> Evaluation:
    """No box, contact or hand that we marked is given to the pipeline."""
    examples = [e for e in load_corpus(data) if e.label or e.source == NOT_BATTING]
    pipelines = fold_pipelines(folder)
    check_folds(folder, examples)
    with_pose, without_pose = [], []
    for traced in tqdm(trace_all(examples, pipelines[0].bundle.finder), "answers", mininterval=10):
        example = traced.example
        pipeline, clip = pipelines[example.fold], read_clip(example.path)
        spot = pipeline.bundle.spotter.spot(traced.traces)
        with_pose.append(_answer(traced, pipeline.judge(clip, spot, example.id), clip.start_s))
        blind = replace(pipeline, senses=replace(pipeline.senses, pose_reader=None))
        without_pose.append(_answer(traced, blind.judge(clip, spot, example.id), clip.start_s))
    return Evaluation(with_pose, without_pose)


def _answer(traced: Traced, analysis: Analysis, first_frame_s: float) -> Answer:
    example, stroke = traced.example, analysis.stroke
    miss_s = right_hand = None
    if example.marks and traced.contacts_s:
        marked = (first_frame_s + time_s for time_s in traced.contacts_s)
        miss_s = min(abs(stroke.contact_s - t) for t in marked) if stroke else math.inf
        right_hand = analysis.hand == ("left" if example.marks.left_handed else "right")
    return Answer(
        example, analysis.status, analysis.shot, analysis.confidence or 0, miss_s, right_hand
    )
