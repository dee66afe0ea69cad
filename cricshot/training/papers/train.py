"""From labelled clips to a bundle of a paper's model."""

from pathlib import Path

from cricshot.dataset.examples import ExampleSet
from cricshot.files import check_unused, new_folder
from cricshot.models.papers.bundle import PaperConfig, save_paper_bundle
from cricshot.models.recipe import PaperRecipe
from cricshot.models.registry import PUBLISHED
from cricshot.reports.model_card import write_paper_card
from cricshot.training.cache import code_digest
from cricshot.training.papers.feed import Feed
from cricshot.training.papers.fit import fit_paper
from cricshot.training.recipes import Recipes
from cricshot.training.run import Run, resumable
from cricshot.training.splits import whole


def paper_code() -> str:
    """Changes with anything that a half-finished run must not be resumed across."""
    return code_digest("models/papers/*", "training/papers/*", "training/splits")


def train_paper(recipes: Recipes[PaperRecipe], clips: ExampleSet, out: Path, run: Run) -> str:
    """Returns a few words on how it went."""
    check_unused(out)
    model, split = PUBLISHED[recipes.architecture], whole(clips)
    config = PaperConfig.of(model, clips.labels, recipes.whole)
    with resumable(run, model.name, clips.id, config.model_dump_json(), paper_code()) as run:
        config = config.model_copy(update={"name": out.resolve().name})
        trained = fit_paper(config, split, Feed(config), run)
        summary = (
            f"It learnt from {trained.clips} clips, and the best epoch was {trained.best_epoch} of "
            f"{len(trained.epochs)}. It was chosen on {len(split.validation)} "
            f"validation clips, of which {trained.validation_accuracy:.0%} were right."
        )
        if run.leads:
            with new_folder(out) as folder:
                save_paper_bundle(trained.bundle, folder)
                write_paper_card(folder, trained.bundle.config, summary, clips.public)
    return summary
