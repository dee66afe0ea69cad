"""Which fold each clip lay in when a bundle was trained, so that held out stays held out."""

import json
from collections.abc import Sequence
from pathlib import Path

from cricshot.dataset.corpus import Example
from cricshot.errors import DataError

_RECORD = Path("folds", "clips.json")


def record_folds(bundle: Path, examples: Sequence[Example]) -> None:
    (bundle / _RECORD).parent.mkdir(parents=True, exist_ok=True)
    folds = {example.id: example.fold for example in examples}
    (bundle / _RECORD).write_text(json.dumps(folds, sort_keys=True) + "\n", encoding="utf-8")


def check_folds(bundle: Path, examples: Sequence[Example]) -> None:
    folds = json.loads((bundle / _RECORD).read_bytes())
    for example in examples:
        if folds.get(example.id, example.fold) != example.fold:
            raise DataError(
                f"{example.path.name} was in fold {folds[example.id]} in training and is now in "
                f"fold {example.fold}, so it would be scored by a model that has seen it."
            )
