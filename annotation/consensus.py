"""How far annotators agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from statistics import fmean, median

from cricshot.dataset.labels import Label, opinions, standing
from cricshot.shots import CANT_TELL
from cricshot.wording import counted


@dataclass(frozen=True)
class Annotator:
    name: str
    labels: int
    skips: int
    with_others: float | None
    """The share of other people's labels, on the same clips, that match."""
    with_model: float | None
    """The share that match the pre-annotation. Near 1 may mean that it is waved through."""


@dataclass(frozen=True)
class Agreement:
    shared_clips: int
    """Those on which two or more people have named a shot."""
    pairwise: float | None
    alpha: float | None
    """Krippendorff's: 1 is perfect, and 0 is chance."""
    contact_gap_s: float | None
    """The median, between two people's marks on one clip."""
    confusions: list[tuple[str, str, int]]
    annotators: list[Annotator]

    def summary(self) -> str:
        if self.pairwise is None:
            return "No clip has been labelled by two people yet."
        alpha = "" if self.alpha is None else f" Krippendorff's alpha is {self.alpha:.2f}."
        gap_s = self.contact_gap_s
        gap = "" if gap_s is None else f" Contact marks differ by a median of {gap_s:.2f} s."
        clips = counted(self.shared_clips, "shared clip")
        return f"{self.pairwise:.0%} of pairs agree, on {clips}.{alpha}{gap}"


def agreement(histories: Iterable[Sequence[Label]]) -> Agreement:
    """Of people's own labels, as they stood before any ruling. "Can't tell" abstains."""
    histories = list(histories)
    shared = [votes for history in histories if len(votes := _votes(history)) > 1]
    pairs = [(a.reading, b.reading) for votes in shared for a, b in combinations(votes, 2)]
    gaps = [
        abs(a.contact_s - b.contact_s)
        for a, b in pairs
        if a.contact_s is not None and b.contact_s is not None
    ]
    confused = Counter(
        tuple(sorted((str(a.shot), str(b.shot)))) for a, b in pairs if a.shot != b.shot
    )
    return Agreement(
        len(shared),
        _share([a.shot == b.shot for a, b in pairs]),
        krippendorff_alpha([[str(vote.reading.shot) for vote in votes] for votes in shared]),
        median(gaps) if gaps else None,
        [(first, second, count) for (first, second), count in confused.most_common()],
        _annotators(histories),
    )


def krippendorff_alpha(units: Sequence[Sequence[str]]) -> float | None:
    """For names with no order, and any number of them, above one, for each unit."""
    totals = Counter(name for unit in units for name in unit)
    count = totals.total()
    expected = count**2 - sum(total**2 for total in totals.values())
    observed = sum(
        sum(a != b for a, b in permutations(unit, 2)) / (len(unit) - 1) for unit in units
    )
    return 1 - (count - 1) * observed / expected if expected else None


def _votes(history: Sequence[Label]) -> list[Label]:
    people = [label for label in opinions(history) if label.kind == "person"]
    return [label for label in people if label.reading.shot != CANT_TELL]


def _annotators(histories: Sequence[Sequence[Label]]) -> list[Annotator]:
    actions: dict[str, Counter[str]] = defaultdict(Counter)
    others: dict[str, list[bool]] = defaultdict(list)
    model: dict[str, list[bool]] = defaultdict(list)
    for history in histories:
        for label in standing(history):
            if label.kind == "person":
                actions[label.annotator][label.action] += 1
        votes = _votes(history)
        for vote, other in permutations(votes, 2):
            others[vote.annotator].append(vote.reading.shot == other.reading.shot)
        for vote in votes:
            earlier = history[: history.index(vote)]
            for guess in [label for label in earlier if label.kind == "model"][-1:]:
                model[vote.annotator].append(vote.reading.shot == guess.reading.shot)
    return [
        Annotator(name, done["given"], done["skipped"], _share(others[name]), _share(model[name]))
        for name, done in sorted(actions.items())
    ]


def _share(flags: Sequence[bool]) -> float | None:
    return fmean(flags) if flags else None
