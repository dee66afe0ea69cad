"""How near the spotted contact is to the marked one, in clips that no part of the model saw.

python benchmarks/contact.py DATA
"""

import sys
from pathlib import Path

import numpy as np

from cricshot.dataset.examples import DELIVERIES, load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.models.bundle import find_bundle
from cricshot.training.fit_finder import HELD_OUT_FOLD
from cricshot.video.reader import read_clip

NEAR_S = 0.12


def main(data: Path) -> None:
    pipeline, misses = fold_pipelines(find_bundle("cricshot"))[HELD_OUT_FOLD], []
    for example in load_corpus(data):
        # Those two sources' clips are so short that a guess would often be near.
        is_long = example.source not in ("sensei", DELIVERIES)
        if example.fold == HELD_OUT_FOLD and example.marks and example.has_stroke and is_long:
            clip = read_clip(example.path)
            stroke = pipeline.analyse(clip, example.id).stroke
            marked = clip.start_s + np.array(example.marks.contacts_s(clip.times))
            misses.append(np.abs(marked - stroke.contact_s).min() if stroke else np.inf)
    near = sum(miss <= NEAR_S + 1e-6 for miss in misses)
    print(f"{near} of {len(misses)} within {NEAR_S} s; the median is {np.median(misses):.3f} s off")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
