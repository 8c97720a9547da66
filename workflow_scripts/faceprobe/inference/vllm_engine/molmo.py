"""The correction to vLLM's Molmo, which runs in each of vLLM's worker processes."""

from typing import Any

import torch

PATCH_TOKEN = "<im_patch>"


class PatchEmbedding:
    """vLLM mixes this class into its workers, as their `worker_extension_cls`."""

    def add_patch_embedding(self: Any, token: int) -> None:
        """Makes the vision tower add the patch token's embedding to its features.

        Molmo's own code adds the features to that embedding, where vLLM overwrites it.
        """
        model = self.get_model()
        tower = model.vision_backbone
        with torch.inference_mode():
            [embedding] = model.model.embed_tokens(torch.tensor([token], device=tower.device))
        tower.register_forward_hook(lambda _, __, features: features + embedding)


EXTENSION = f"{__name__}.{PatchEmbedding.__name__}"
