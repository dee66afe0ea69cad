"""Applies the coaching rules to a stroke's measures: what was good, and what to work on."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cricshot.analysis import Analysis
from cricshot.shots import shot_named
from cricshot.technique.measures import Measure
from cricshot.technique.rules import BACK_FOOT_FROM, RULES, Rule

_LIKELY = 0.6
"""A rule holds for an unsure stroke if the shots that it is for have this much probability."""
_PLAINLY_STRAIGHT = 4
"""The lifter's log odds of a straight bat. Few real cuts reach this, and hardly any pull."""
_INEXCUSABLE = 2
"""Nothing excuses a value that is more than so many errors past its sound range."""


@dataclass(frozen=True)
class Cue:
    """What a rule says of one measure: advice on a fault, or praise of a strength."""

    measure: str
    """The name of the measure behind it."""
    advice: str
    because: str
    """That measure's value, beside the sound range."""
    rule: Rule = field(repr=False)
    drill: str | None = None
    """How to practise. A strength has none."""

    def to_dict(self) -> dict[str, str]:
        result = {"measure": self.measure, "advice": self.advice, "because": self.because}
        return result | {"source": self.rule.source} | ({"drill": self.drill} if self.drill else {})


class Findings(NamedTuple):
    """All that the rules say of a stroke."""

    measures: tuple[Measure, ...]
    """Those that were judged now have their sound ranges."""
    cues: tuple[Cue, ...]
    """The plainest fault first."""
    strengths: tuple[Cue, ...]
    unmeasured: dict[str, str]
    """Each aspect that matters in the shot and could not be judged, with the reason."""


class Meant(NamedTuple):
    """What a stroke is judged as."""

    shot: str
    is_known: bool
    chances: dict[str, float]
    """The probability of each shot, which chooses the rules. A shot without a name is empty."""


def shot_meant(analysis: Analysis, straight: float, given: str | None) -> Meant:
    """The `given` shot, or else the classifier's as far as the lifter's log odds bear it out."""
    if given:
        return Meant(given, True, {given: 1})
    found = analysis.shot or ""
    if analysis.status != "shot":
        chances = _weighed(analysis.probabilities, straight)
        likeliest = max(chances, key=chances.__getitem__)
        return Meant(likeliest if straight > 0 else found, False, chances)
    # Either may be right, and the advice for one is the opposite of that for the other.
    is_disputed = "cross_bat" in shot_named(found).traits and straight > _PLAINLY_STRAIGHT
    return Meant(found, not is_disputed, {"" if is_disputed else found: 1})


def _weighed(shots: Mapping[str, float], straight: float) -> dict[str, float]:
    """Weigh the probabilities of the drives and the block by the lifter's log odds of those.

    The classifier learnt from sound strokes, so it takes a faulty drive for a cut or a flick. The
    lifter cannot tell the other shots apart, so what a drive loses goes to a shot without a name.
    """
    drives = {name: p for name, p in shots.items() if "straight_bat" in shot_named(name).traits}
    odds, share = math.exp(straight), sum(drives.values())
    total = sum(shots.values()) + share * (odds - 1)
    meant = {name: p / max(total, 1) for name, p in shots.items()}
    meant |= {name: p * odds / total for name, p in drives.items()}
    return meant | {"": 1 - sum(meant.values())}


def rules_for(shots: Mapping[str, float]) -> list[Rule]:
    """The rules that probably hold, given each shot's probability."""

    def chance(rule: Rule) -> float:
        return sum(p for shot, p in shots.items() if rule.is_for(shot_named(shot)))

    return [rule for rule in RULES if chance(rule) >= _LIKELY]


def judge(measures: Iterable[Measure], shots: Mapping[str, float]) -> Findings:
    """Praise each value in its sound range, and cue each that is past it by more than its error.

    A value between the two gets neither. `shots` has the probability of each shot.
    """
    by_name = {measure.name: measure for measure in measures}
    step_back = by_name["back_foot_back"].value
    faults, sound = list[tuple[float, Cue]](), list[tuple[float, Cue]]()
    reasons, judged = dict[str, str](), set[str]()
    for rule in rules_for(shots):
        measure = by_name[rule.measure]
        metric, value, error = measure.metric, measure.value, measure.error
        if value is None or error is None:
            reasons.setdefault(metric.aspect, measure.reason or "")
            continue
        low, high = rule.sound
        beyond = max(low - value, value - high) / error
        if rule.front_foot and step_back is not None and step_back >= BACK_FOOT_FROM:
            continue
        if rule.front_foot and step_back is None and beyond > 0:
            # It may have been played off the back foot, where the rule does not hold.
            reasons.setdefault(metric.aspect, by_name["back_foot_back"].reason or "")
            continue
        judged.add(metric.aspect)
        measure = by_name[metric.name] = replace(measure, sound=rule.sound)
        because = (
            f"{metric.title} is {metric.format(value)}, give or take {metric.format(error)}. "
            f"Sound is {measure.sound_text}."
        )
        advice = rule.too_low if value < low else rule.too_high
        if beyond <= 0:
            sound.append((max(beyond, -0.5), Cue(metric.name, rule.praise, because, rule)))
        elif beyond > 1 and advice:
            faults.append((-beyond, Cue(metric.name, advice, because, rule, rule.drill)))
    excuses = [strength.measure for _, strength in sound]
    faults = [(b, c) for b, c in faults if -b > _INEXCUSABLE or c.rule.unless_sound not in excuses]
    cues, strengths = (
        [cue for _, cue in sorted(found, key=lambda pair: pair[0])] for found in (faults, sound)
    )
    faulted = {by_name[cue.measure].metric.aspect for cue in cues}
    return Findings(
        tuple(by_name.values()),
        tuple(cues),
        tuple(one for one in strengths if by_name[one.measure].metric.aspect not in faulted),
        {aspect: reason for aspect, reason in reasons.items() if aspect not in judged},
    )
