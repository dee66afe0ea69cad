"""Search a model's settings with Optuna, apart for each split and without its test clips."""

import sys
import time
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import fmean

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from cricshot.dataset.examples import ExampleSet
from cricshot.errors import DataError, DivergedError
from cricshot.evaluation.cross_validation import inner_splits, splits
from cricshot.models.recipe import (
    AnyRecipe,
    PaperRecipe,
    Recipe,
    Recipes,
    SplitName,
    Tuning,
    changed,
)
from cricshot.models.registry import Architecture
from cricshot.training.run import Run

_RANDOM_TRIALS = 4


@dataclass(frozen=True)
class Search:
    """What ``cricshot tune`` was asked to search, and where."""

    clips: ExampleSet
    kind: SplitName
    trials: int
    """For each split. The first is the recipe that the search starts from."""
    inner_folds: int
    fixed: Set[str]
    """The settings that are not searched."""
    run: Run


def stroke_search_space(clips: ExampleSet, kind: SplitName) -> dict[str, BaseDistribution]:
    """Our model's decays, and its shares from 0 to 1."""
    if kind != "grouped" or not clips.corpus:
        raise DataError("Our model is tuned on the grouped folds of a folder with clips.csv.")
    decays = {name: _near(value, 10) for name, value in Recipe() if name.endswith("_decay")}
    shares = ("delivery_weight", "source_offset", "balance")
    return decays | dict.fromkeys(shares, FloatDistribution(0, 1))


def paper_search_space(
    clips: ExampleSet, kind: SplitName, recipe: PaperRecipe
) -> dict[str, BaseDistribution]:
    """The settings of a paper's model that apply to it and to these clips."""
    space = {
        "learning_rate": _near(recipe.learning_rate, 5),
        "weight_decay": CategoricalDistribution(sorted({0, 1e-4, 0.01, 0.1, recipe.weight_decay})),
        "dropout": FloatDistribution(0, max(0.6, recipe.dropout or 0)),
        "hidden": CategoricalDistribution(sorted({64, 128, 256, recipe.hidden or 64})),
        "layers": CategoricalDistribution(sorted({1, 2, recipe.layers or 1})),
        "deliveries": CategoricalDistribution([False, True]),
    }
    applies = {name for name, value in recipe if value is not None}
    if kind == "baseline-study" or not any(e.model_labelled for e in clips.extra):
        applies.remove("deliveries")
    return {name: values for name, values in space.items() if name in applies}


def _near(value: float, factor: float) -> BaseDistribution:
    return FloatDistribution(value / factor, min(value * factor, 1), log=True)


def tune(
    architecture: Architecture[AnyRecipe], start: Recipes[AnyRecipe], search: Search
) -> Recipes[AnyRecipe]:
    """Search the settings for each split. The same search resumes from its last whole trial."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    base, clips, kind, name = start.whole, search.clips, search.kind, architecture.name
    whole_space = architecture.search_space(clips, kind, base)
    if not whole_space:
        raise DataError(f"{name} has no settings to search.")
    space = {setting: v for setting, v in whole_space.items() if setting not in search.fixed}
    identity = (clips.id, kind, base.model_dump_json(), f"{sorted(space)} {search.inner_folds}")
    objective = partial(architecture.validation_accuracy, clips)
    best, scores, seconds = {}, {}, 0.0
    with search.run.resumable(name, "tune", name, *identity, str(architecture.version)) as run:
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
                _run_trial(study, trial, [partial(objective, s, recipe, search.run) for s in inner])
            if not study.get_trials(states=[TrialState.COMPLETE]):
                raise DivergedError(f"Every trial of {name} diverged in training.")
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
    """Yield the trials that are left. One that was interrupted is tried again as it was."""
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)
        study.enqueue_trial(trial.params)
    if not study.trials:
        study.enqueue_trial({name: getattr(base, name) for name in space})
    done = len(study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED]))
    for number in range(done, trials):
        # Seeded by the trial, so that a resumed search does not repeat its first draws.
        seed = (getattr(base, "seed", 0) + number) % 2**32
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        yield study.ask(space)


def _run_trial(study: optuna.Study, trial: optuna.Trial, folds: list[Callable[[], float]]) -> None:
    """Score a trial on each inner fold, until it falls behind the median of earlier trials."""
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
