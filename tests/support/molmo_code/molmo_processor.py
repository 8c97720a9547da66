"""Molmo's preprocessing: a whole view of each image, and then overlapping crops of it.

Unlike its authors' code, it gives a second image's features their own places in the prompt.
"""

from types import SimpleNamespace

import torch
from torchvision.transforms import functional
from transformers import ProcessorMixin
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

CROP, PATCH, MOST_CROPS = 336, 14, 12
STRIDE = 224  # Neighbouring crops share 112 pixels.
CELLS, CELL_STRIDE, MARGIN = 12, 8, 2  # A cell is four patches, which are pooled into one token.


def tiling(height, width):
    """The rows and columns of crops that enlarge the image least, or else shrink it least."""

    def scale(grid):
        unshared = torch.tensor([height, width]) - (CROP - STRIDE)
        return (torch.tensor(grid) * STRIDE / unshared).min()

    counts = range(1, MOST_CROPS + 1)
    grids = [(r, c) for r in counts for c in counts if r * c <= MOST_CROPS]
    grids.sort(key=lambda grid: grid[0] * grid[1])
    large_enough = [grid for grid in grids if scale(grid) >= 1]
    return min(large_enough, key=scale) if large_enough else max(grids, key=scale)


def letterboxed(image, height, width):
    """Three normalised channels, and a fourth that is 0 in the padding."""
    scale = min(torch.tensor(height) / image.height, torch.tensor(width) / image.width)
    high, wide = int(image.height * scale), int(image.width * scale)
    pixels = functional.resize(functional.to_tensor(image), [high, wide]).clip(0, 1)
    canvas, top, left = torch.zeros(4, height, width), (height - high) // 2, (width - wide) // 2
    canvas[:, top : top + high, left : left + wide] = torch.cat([pixels, torch.ones(1, high, wide)])
    canvas[:3] = functional.normalize(canvas[:3], OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
    return canvas


def patches(crop):
    return crop.unfold(1, PATCH, PATCH).unfold(2, PATCH, PATCH).permute(1, 2, 3, 4, 0).flatten(0, 1)


class MolmoProcessor(ProcessorMixin):
    attributes = ["tokenizer"]
    tokenizer_class = "AutoTokenizer"
    image_processor = SimpleNamespace(  # vLLM counts an image's tokens by these.
        max_crops=MOST_CROPS,
        overlap_margins=(4, 4),
        base_image_input_size=(CROP, CROP),
        image_patch_size=PATCH,
        image_token_length_w=CELLS,
        image_token_length_h=CELLS,
    )

    def __init__(self, tokenizer, **_):
        super().__init__(tokenizer)

    def __repr__(self):
        return type(self).__name__  # transformers would copy the whole tokenizer to print it.

    def get_tokens_input(self, prompt, message_format, always_start_with_space):
        text = f"User: {prompt} Assistant:" if message_format == "role" else prompt
        return self.tokenizer.encode(f" {text}", add_special_tokens=False)

    def process(self, text=None, images=(), tokens=None, **_):
        prompt, crops, masks, places = [self.tokenizer.eos_token_id], [], [], []
        for image in images:
            views, own_places = self._views(image, prompt)
            cut = torch.stack([patches(view) for view in views])
            crops.append(cut[..., :3].flatten(2))
            # As in training, each view gets the next one's mask.
            masks += [cut[1:, ..., 3].mean((2, 3)), torch.full((1, cut.shape[1]), -1.0)]
            places += own_places
        prompt += self.get_tokens_input(text, "role", True) if tokens is None else tokens
        inputs = {"input_ids": torch.tensor(prompt)}
        if images:
            inputs["images"], inputs["image_masks"] = torch.cat(crops), torch.cat(masks)
            inputs["image_input_idx"] = torch.stack(places).flatten(1)
        return inputs

    def _views(self, image, prompt):
        """Each view of the image, with the place of each of its cells in the growing prompt."""
        rows, columns = tiling(image.height, image.width)
        large = letterboxed(image, *(CROP + (count - 1) * STRIDE for count in (rows, columns)))
        views, places = [letterboxed(image, CROP, CROP)], [self._grid(prompt, CELLS, CELLS)]
        grid = self._grid(prompt, *(CELLS + (n - 1) * CELL_STRIDE for n in (rows, columns)))
        for row in range(rows):
            for column in range(columns):
                views.append(large[:, row * STRIDE :, column * STRIDE :][:, :CROP, :CROP])
                own = grid[row * CELL_STRIDE :, column * CELL_STRIDE :][:CELLS, :CELLS].clone()
                for cells, place, count in (own, row, rows), (own.T, column, columns):
                    if place > 0:
                        cells[:MARGIN] = -100
                    if place < count - 1:
                        cells[-MARGIN:] = -100
                places.append(own)
        return views, places

    def _grid(self, prompt, rows, columns):
        """Adds a grid of patch tokens to the prompt, and returns their places."""
        names = ["<im_start>", "<im_patch>", "<im_col>", "<im_end>"]
        start, patch, end_of_row, end = self.tokenizer.convert_tokens_to_ids(names)
        places = len(prompt) + 1 + torch.arange(rows * (columns + 1)).view(rows, -1)[:, :-1]
        prompt += [start, *([patch] * columns + [end_of_row]) * rows, end]
        return places
