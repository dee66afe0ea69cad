"""What the simulator and the harder copies are worth to the spotter, on real clips.

python benchmarks/spotter_ablation.py DATA [FOLD...]

Each variant is trained without a fold and scored on that fold's tracks, with no gate and no poses.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from cricshot.dataset.examples import load_example_set, read_marks
from cricshot.dataset.folds import FOLDS
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.models.bundle import find_bundle
from cricshot.models.recipe import Recipe
from cricshot.reports.scores import markdown_table
from cricshot.training.fit_spotter import fit_spotter
from cricshot.training.strokes import ExampleTracks, track_examples
from cricshot.training.train import spotter_examples
from cricshot.vision.spotter import StrokeSpotter

VARIANTS = {
    "no simulation": Recipe(simulated_clips=0),
    "no harder copies": Recipe(harder_copies=False),
}
OWN = {Path(row["clip"]).stem for row in read_marks("wild") if row["set"] in ("own", "nets")}


def tally(clip: ExampleTracks, spotter: StrokeSpotter) -> Counter[str]:
    """Whether the clearest contact is right, and how the listed strokes match the marked ones."""
    proposals = spotter.propose(clip.tracks)
    contacts_s = [proposal.stroke.contact_s for proposal in proposals if proposal.is_likely]
    first_s = proposals[0].stroke.contact_s if proposals else -1
    return Counter(
        clips=bool(clip.strokes),
        contact=any(abs(first_s - stroke.contact_s) <= 0.15 for stroke in clip.strokes),
        strokes=len(clip.strokes),
        finds=len(contacts_s),
        found=sum(
            any(abs(time_s - s.contact_s) <= 0.5 * (s.slowdown or 1) for time_s in contacts_s)
            for s in clip.strokes
        ),
    )


def main(data: Path, folds: Sequence[int]) -> None:
    examples, pipelines = load_example_set(data), fold_pipelines(find_bundle("cricshot"))
    clips = track_examples(spotter_examples(examples, Recipe()), pipelines[0].bundle.finder)
    totals = defaultdict[tuple[str, str], Counter[str]](Counter)
    for fold in folds:
        spotters = {"as shipped": pipelines[fold].bundle.spotter}
        for name, recipe in VARIANTS.items():
            taught = {e for e in spotter_examples(examples, recipe) if e.fold != fold}
            spotters[name] = fit_spotter([clip for clip in clips if clip.example in taught])
        for clip in (c for c in clips if c.example.fold == fold and c.example.marks):
            kind = "own footage" if clip.example.id in OWN else "broadcasts"
            kind += ", harder copies" * bool(clip.example.variant)
            for name, spotter in spotters.items():
                totals[kind, name].update(tally(clip, spotter))
    shares = (("contact", "clips"), ("found", "strokes"), ("found", "finds"))
    rows = [
        (*names, *(f"{counts[part]:d} of {counts[whole]:d}" for part, whole in shares))
        for names, counts in sorted(totals.items())
    ]
    print(markdown_table(("clips", "spotter", "contact", "found", "finds that are real"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [*map(int, sys.argv[2:])] or list(FOLDS))
