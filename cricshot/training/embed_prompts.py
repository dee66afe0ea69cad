"""Run SigLIP's text tower on the sport judge's prompts, and write the result into the package.

python -m cricshot.training.embed_prompts
"""

import numpy as np
import torch
from transformers import PreTrainedTokenizerFast, SiglipModel

from cricshot.arrays import Floats, normalise, serialise
from cricshot.hub import PINNED_REVISIONS
from cricshot.vision.sport import HUB_ID, PROMPTS, TEXTS


@torch.no_grad()
def embed_prompts() -> Floats:
    """Each prompt's embedding, scaled so that its product with an image's is a logit."""
    revision = PINNED_REVISIONS[HUB_ID]
    model = SiglipModel.from_pretrained(HUB_ID, revision=revision)
    tokens = PreTrainedTokenizerFast.from_pretrained(HUB_ID, revision=revision)(
        [f"a photo of {prompt}" for prompt in PROMPTS], padding="max_length", return_tensors="pt"
    )
    texts = model.text_model(tokens["input_ids"]).pooler_output
    return normalise(texts.numpy()) * float(model.logit_scale.exp())


if __name__ == "__main__":
    TEXTS.write_bytes(serialise({"texts": embed_prompts().astype(np.float16)}))
