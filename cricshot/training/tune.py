"""Search a model's settings with Optuna, apart for each split and without its test clips."""

import sys
import time
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

import optuna
import torch
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from cricshot.dataset.examples import ExampleSet, shots_to_learn
from cricshot.errors import DataError, DivergedError
from cricshot.models.bundle import find_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.papers.bundle import PaperConfig
from cricshot.models.recipe import PaperRecipe, Recipe
from cricshot.models.registry import PUBLISHED
from cricshot.reports.results import SplitName, Tuning
from cricshot.training.cache import code_digest
from cricshot.training.evaluate import viewed_corpus
from cricshot.training.fit_shots import fit_shots
from cricshot.training.papers.feed import Feed
from cricshot.training.papers.fit import fit_paper
from cricshot.training.papers.train import paper_code
from cricshot.training.recipes import AnyRecipe, Recipes, changed
from cricshot.training.run import Run, resumable
from cricshot.training.splits import Split, inner_splits, splits
from cricshot.training.train import held_out

Judge = Callable[[AnyRecipe, Split, Split], float]
"""A recipe's accuracy on the validation clips of an inner split, given the outer one and that."""
_RANDOM_TRIALS = 4


@dataclass(frozen=True)
class Search:
    clips: ExampleSet
    kind: SplitName
    trials: int
    """For each split. The first is the recipe that the search starts from."""
    inner_folds: int
    fixed: Set[str]
    """The settings that are not searched."""
    run: Run


def search_space(
    recipe: Recipe | PaperRecipe, with_deliveries: bool
) -> dict[str, BaseDistribution]:
    def near(value: float, factor: float) -> BaseDistribution:
        return FloatDistribution(value / factor, min(value * factor, 1), log=True)

    if isinstance(recipe, Recipe):
        decays = {name: near(value, 10) for name, value in Recipe() if name.endswith("_decay")}
        shares = ("delivery_weight", "source_offset", "balance")
        return decays | dict.fromkeys(shares, FloatDistribution(0, 1))
    space = {
        "learning_rate": near(recipe.learning_rate, 5),
        "weight_decay": CategoricalDistribution(sorted({0, 1e-4, 0.01, 0.1, recipe.weight_decay})),
        "dropout": FloatDistribution(0, max(0.6, recipe.dropout or 0)),
        "hidden": CategoricalDistribution(sorted({64, 128, 256, recipe.hidden or 64})),
        "layers": CategoricalDistribution(sorted({1, 2, recipe.layers or 1})),
        "deliveries": CategoricalDistribution([False, True]),
    }
    applies = {name for name, value in recipe if value is not None}
    applies -= set() if with_deliveries else {"deliveries"}
    return {name: values for name, values in space.items() if name in applies}


def tune_paper(start: Recipes[PaperRecipe], search: Search) -> Recipes[PaperRecipe]:
    def judge(recipe: PaperRecipe, outer: Split, inner: Split) -> float:
        once = recipe.model_copy(update={"refit": False})
        config = PaperConfig.of(PUBLISHED[start.architecture], search.clips.labels, once)
        return fit_paper(config, inner, Feed(config), search.run).validation_accuracy

    return _tune(start, judge, search)


def tune_ours(start: Recipes[Recipe], data: Path, search: Search) -> Recipes[Recipe]:
    """On the strokes that the shipped twins spot, with the three streams counting alike."""
    if search.kind != "grouped" or not search.clips.corpus:
        raise DataError("Our model is tuned on the grouped folds of a folder with clips.csv.")
    viewed = viewed_corpus(data, find_bundle(DEFAULT_MODEL))
    labels = shots_to_learn([clip.example for clip in viewed])

    def judge(recipe: Recipe, outer: Split, inner: Split) -> float:
        fold = inner.validation[0].fold
        taught = [clip for clip in viewed if clip.example.fold not in (fold, outer.test[0].fold)]
        model = fit_shots(taught, labels, recipe, search.run)
        logits, truths = held_out(viewed, labels, {fold: model})
        guesses = torch.stack([*logits.values()]).sum(dim=0).argmax(dim=1)
        return (guesses == truths).float().mean().item()

    return _tune(start, judge, search)


def _tune(start: Recipes[AnyRecipe], judge: Judge[AnyRecipe], search: Search) -> Recipes[AnyRecipe]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    base, clips, kind = start.whole, search.clips, search.kind
    deliveries = kind != "baseline-study" and any(e.model_labelled for e in clips.extra)
    space = {
        n: values for n, values in search_space(base, deliveries).items() if n not in search.fixed
    }
    identity = (clips.id, kind, base.model_dump_json(), f"{sorted(space)} {search.inner_folds}")
    code = paper_code() + code_digest("training/fit_shots", "training/tune")
    best, scores, seconds = {}, {}, 0.0
    with resumable(
        search.run, start.architecture, "tune", start.architecture, *identity, code
    ) as run:
        assert run.folder
        storage = JournalStorage(JournalFileBackend(str(run.folder / "trials.log")))
        for outer in splits(clips, kind):
            inner = list(islice(inner_splits(outer, kind), search.inner_folds))
            study = optuna.create_study(
                storage=storage,
                study_name=outer.name,
                direction="maximize",
                pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
                load_if_exists=True,
            )
            for trial in _unfinished(study, base, space, search.trials):
                recipe = changed(base, trial.params)
                _run_trial(study, trial, [partial(judge, recipe, outer, split) for split in inner])
            if not study.get_trials(states=[TrialState.COMPLETE]):
                raise DivergedError(f"Every trial of {start.architecture} diverged in training.")
            best[outer.name], scores[outer.name] = (
                changed(base, study.best_params),
                study.best_value,
            )
            seconds += sum(trial.user_attrs.get("seconds", 0) for trial in study.trials)
    tuning = Tuning(
        data_id=clips.id,
        split=kind,
        trials=search.trials,
        inner_folds=len(inner),
        searched=tuple(space),
        inner_accuracy=scores,
        minutes=round(seconds / 60, 1),
    )
    whole = best[max(scores, key=scores.__getitem__)]
    return start.model_copy(update={"whole": whole, "by_split": best, "tuning": tuning})


def _unfinished(
    study: optuna.Study, base: AnyRecipe, space: dict[str, BaseDistribution], trials: int
) -> Iterator[optuna.Trial]:
    """A trial that was interrupted is tried again, with the same settings."""
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)
        study.enqueue_trial(trial.params)
    if not study.trials:
        study.enqueue_trial({name: getattr(base, name) for name in space})
    done = len(study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED]))
    for number in range(done, trials):
        # Seeded by the trial, so that a resumed search does not repeat its first draws.
        seed = (base.seed + number) % 2**32
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        yield study.ask(space)


def _run_trial(study: optuna.Study, trial: optuna.Trial, folds: list[Callable[[], float]]) -> None:
    """It is cut short after any inner fold at which it is behind the median of earlier trials."""
    started, seen = time.monotonic(), list[float]()
    with suppress(DivergedError):
        for accuracy in folds:
            seen.append(accuracy())
            trial.report(fmean(seen), len(seen))
            if trial.should_prune():
                break
    whole = len(seen) == len(folds)
    trial.set_user_attr("seconds", time.monotonic() - started)
    study.tell(trial, fmean(seen) if whole else None, None if whole else TrialState.PRUNED)
    settings = " ".join(
        f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in trial.params.items()
    )
    outcome = f"{fmean(seen):.1%}{'' if whole else ', cut short'}" if seen else "diverged"
    print(f"{study.study_name}, trial {trial.number + 1}: {outcome}; {settings}", file=sys.stderr)
