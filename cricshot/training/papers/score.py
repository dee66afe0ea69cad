"""Train a paper's model once for each split, and score each on the clips that it never saw."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from cricshot.classifier import PaperPipeline
from cricshot.dataset.examples import Example, ExampleSet
from cricshot.models.papers.bundle import PaperConfig
from cricshot.models.papers.network import UNKNOWN
from cricshot.models.papers.pose_lstm import MultitaskPoseLstm
from cricshot.models.recipe import PaperRecipe
from cricshot.models.registry import PUBLISHED
from cricshot.reports.results import Result, SideTask, SplitName
from cricshot.training.measure import departures, measure, span, timing
from cricshot.training.metrics import Answer
from cricshot.training.papers.feed import Feed
from cricshot.training.papers.fit import Trained, fit_paper, outputs
from cricshot.training.papers.train import paper_code
from cricshot.training.recipes import Recipes
from cricshot.training.run import Run, resumable
from cricshot.training.splits import splits


def score_paper(
    recipes: Recipes[PaperRecipe], clips: ExampleSet, kind: SplitName, run: Run
) -> Result | None:
    """None in the processes that do not lead."""
    recipes.check_fair(clips.id, kind)
    model = PUBLISHED[recipes.architecture]
    answers: dict[str, list[Answer]] = {}
    fits, sides = [], defaultdict(list)
    with resumable(run, model.name, clips.id, kind, recipes.model_dump_json(), paper_code()) as run:
        for split in splits(clips, kind):
            config = PaperConfig.of(model, clips.labels, recipes.of(split.name))
            feed = Feed(config)
            feed.prepare(split.test)
            fits.append(fit_paper(config, split, feed, run.part(split.name)))
            network = fits[-1].bundle.network
            best = outputs(network, feed, split.test, run).softmax(dim=1).max(dim=1)
            answers[split.name] = [
                Answer(example, "shot", clips.labels[int(guess)], float(share))
                for example, share, guess in zip(split.test, *best, strict=True)
            ]
            if isinstance(network, MultitaskPoseLstm):
                for task, marks in _side_tasks(network, feed, split.training, split.test, run):
                    sides[task].append(marks)
        if not run.leads:
            return None
        return Result(
            model=model.name,
            architecture=model.name,
            data=clips.name,
            data_id=clips.id,
            split=kind,
            notes=clips.notes,
            scores=measure(answers),
            timing=timing(PaperPipeline.of(fits[-1].bundle), clips.scored),
            budget=_budget(fits, run),
            departures=(*model.departures, *departures(recipes, model.recipe)),
            tuning=recipes.tuning,
            settings={name: recipes.of(name).model_dump(exclude_none=True) for name in answers},
            side_tasks={
                t: _side_score(m) for t, parts in sides.items() if len(m := torch.cat(parts))
            },
        )


def _budget(fits: Sequence[Trained], run: Run) -> str:
    minutes = sum(fit.seconds for fit in fits) / 60
    return (
        f"{span([len(fit.epochs) for fit in fits])} epochs (best: "
        f"{span([fit.best_epoch for fit in fits])}) on {span([fit.clips for fit in fits])} clips; "
        f"{f'{minutes:.0f}' if minutes >= 1 else 'under 1'} min on {run.hardware()}"
        f"{'' if run.precision == '32-true' else f', {run.precision}'}"
    )


@torch.no_grad()
def _side_tasks(
    network: MultitaskPoseLstm,
    feed: Feed,
    training: Sequence[Example],
    test: Sequence[Example],
    run: Run,
) -> list[tuple[str, Tensor]]:
    """For each task, (N, 2): whether the model is right, and whether training's commonest is."""
    state = outputs(network, feed, test, run, network.state)
    taught, asked = (
        network.side_tasks(state, feed.truths(examples).faults) for examples in (training, test)
    )
    marks = []
    for task, (logits, truths) in asked.items():
        known = taught[task][1]
        commonest = known[known != UNKNOWN].bincount(minlength=1).argmax()
        both = torch.stack([logits.argmax(dim=1) == truths, truths == commonest], dim=1)
        marks.append((task, both[truths != UNKNOWN]))
    return marks


def _side_score(marks: Tensor) -> SideTask:
    accuracy, majority = marks.double().mean(dim=0).tolist()
    return SideTask(clips=len(marks), accuracy=accuracy, majority=majority)
