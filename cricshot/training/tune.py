"""Search a model's settings with Optuna, apart for each split and without its test clips."""

import sys
import time
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from cricshot.dataset.examples import ExampleSet
from cricshot.errors import DataError, DivergedError
from cricshot.evaluation.cross_validation import inner_splits, splits
from cricshot.models.recipe import AnyRecipe, Recipes, SplitName, Tuning, changed
from cricshot.models.registry import find_architecture
from cricshot.training.run import Run

_RANDOM_TRIALS = 4


def _near(factor: float, value: float) -> BaseDistribution:
    return FloatDistribution(value / factor, min(value * factor, 1), log=True)


def _one_of(choices: set[float], value: float) -> BaseDistribution:
    return CategoricalDistribution(sorted({*choices, value}))


RANGES: dict[str, Callable[[Any], BaseDistribution]] = {
    **dict.fromkeys(("appearance_decay", "motion_decay"), partial(_near, 10)),
    "delivery_weight": lambda _: FloatDistribution(0, 1),
    "source_offset": lambda _: FloatDistribution(0, 1),
    "balance": lambda _: FloatDistribution(0, 1),
    "learning_rate": partial(_near, 5),
    "weight_decay": partial(_one_of, {0, 1e-4, 0.01, 0.1}),
    "dropout": lambda value: FloatDistribution(0, max(0.6, value)),
    "hidden": partial(_one_of, {64, 128, 256}),
    "layers": partial(_one_of, {1, 2}),
    "deliveries": partial(_one_of, {False, True}),
}
"""The settings that are searched in any recipe that has them: from its value to the range."""


def tune(
    start: Recipes[AnyRecipe],
    clips: ExampleSet,
    kind: SplitName,
    run: Run,
    trials: int,
    inner_folds: int,
    fixed: Set[str],
) -> Recipes[AnyRecipe]:
    """Search all but the `fixed` settings, in so many trials for each split, `start` being one.

    The same search resumes from its last whole trial.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    base, name = start.whole, start.architecture
    architecture = find_architecture(name)
    if architecture.evaluates_bundles and (kind != "grouped" or not clips.corpus):
        raise DataError(f"{name} is tuned on the grouped folds of a folder with clips.csv.")
    values = base.model_dump(exclude_none=True, exclude={*fixed})
    if kind == "baseline-study" or not any(example.model_labelled for example in clips.extra):
        values.pop("deliveries", None)
    if not (space := {n: around(values[n]) for n, around in RANGES.items() if n in values}):
        raise DataError(f"{name} has no settings to search.")
    identity = (clips.id, kind, base.model_dump_json(), f"{sorted(space)} {inner_folds}")
    objective = partial(architecture.validation_accuracy, clips)
    best, scores, seconds = {}, {}, 0.0
    with run.resumable(name, "tune", name, *identity, str(architecture.version)) as search:
        assert search.folder
        storage = JournalStorage(JournalFileBackend(str(search.folder / "trials.log")))
        for outer in splits(clips, kind):
            inner = list(islice(inner_splits(outer, kind), inner_folds))
            study = optuna.create_study(
                storage=storage,
                study_name=outer.name,
                direction="maximize",
                pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
                load_if_exists=True,
            )
            for trial in _unfinished(study, base, space, trials):
                recipe = changed(base, trial.params)
                _run_trial(study, trial, [partial(objective, s, recipe, run) for s in inner])
            if not study.get_trials(states=[TrialState.COMPLETE]):
                raise DivergedError(f"Every trial of {name} diverged in training.")
            best[outer.name] = changed(base, study.best_params)
            scores[outer.name] = study.best_value
            seconds += sum(trial.user_attrs.get("seconds", 0) for trial in study.trials)
    tuning = Tuning(
        data_id=clips.id,
        split=kind,
        trials=trials,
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
