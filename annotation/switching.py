"""Makes a model live by the user's own choice, without the checks of a promotion."""

import re
import shutil

from cricshot.files import new_folder
from cricshot.hub import CONFIG
from cricshot.models.bundle import find_bundle, free_name, load_bundle, named_models, read_config
from cricshot.models.history import choose, models_folder
from cricshot.models.memory import remembered_clips
from cricshot.reports.publish import BUNDLE_FILES
from cricshot.training.finetune import PARENT_FILES


def use(source: str) -> str:
    """A folder or a Hub model is copied in, under a name of its own. Returns that name."""
    if source in named_models():
        read_config(find_bundle(source))
        choose(source)
        return source
    folder = find_bundle(source, PARENT_FILES)
    config = load_bundle(folder).config
    remembered_clips(folder)
    name = free_name(re.sub(r"[^\w-]+", "-", config.name).strip("-")[:60] or "model")
    with new_folder(models_folder() / name) as copy:
        for file in BUNDLE_FILES:
            if (folder / file).is_file():
                shutil.copyfile(folder / file, copy / file)
        renamed = config.model_copy(update={"name": name})
        (copy / CONFIG).write_text(renamed.model_dump_json(indent=2) + "\n", encoding="utf-8")
    choose(name)
    return name
