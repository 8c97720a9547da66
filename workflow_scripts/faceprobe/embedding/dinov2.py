"""DINOv2 (Oquab et al., 2023): similarity of the whole picture's appearance, not of identity."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from faceprobe.core.devices import why_no_gpu
from faceprobe.core.errors import UserError
from faceprobe.embedding.embedder import Array, Prepared


class Dinov2:
    def __init__(self, folder: Path, name: str, gpu: bool) -> None:
        if gpu and not torch.cuda.is_available():
            raise UserError(
                "Embedding was to run on a GPU, but torch sees none. "
                f"{why_no_gpu(torch.version.cuda)} To do without, set `embedding.device: cpu`."
            )
        torch.set_num_threads(1)  # Batches run in threads of their own.
        self.name = f"DINOv2 ({name})"
        self.processor = AutoImageProcessor.from_pretrained(folder)
        self.model = AutoModel.from_pretrained(folder, dtype=torch.float32)
        self.model.to("cuda" if gpu else "cpu")

    def prepare(self, image: Image.Image) -> Prepared:
        return Prepared(np.asarray(self.processor(images=image)["pixel_values"][0], np.float32))

    def aligned(self, image: Image.Image, _: list[float]) -> Prepared:
        return self.prepare(image)

    def embed(self, inputs: list[Array]) -> Array:
        with torch.inference_mode():
            pixels = torch.from_numpy(np.stack(inputs)).to(self.model.device)
            vectors: Array = self.model(pixel_values=pixels).pooler_output.cpu().numpy()
        return vectors
