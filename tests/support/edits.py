"""A photograph as it comes back from the web: edited, but still the same exposure."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def resized(image, random):
    scale = random.uniform(max(0.3, 56 / min(image.size)), 1.5)
    return image.resize([round(side * scale) for side in image.size], Image.Resampling.BILINEAR)


def recompressed(image, random):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(random.integers(25, 80)))
    return Image.open(file).convert("RGB")


def recoloured(image, random):
    image = ImageEnhance.Color(image).enhance(random.uniform(0, 1.6))
    image = ImageEnhance.Contrast(image).enhance(random.uniform(0.7, 1.3))
    levels = (np.asarray(image) / 255) ** random.uniform(0.7, 1.4) * random.uniform(0.7, 1.2, 3)
    return Image.fromarray((255 * levels.clip(0, 1)).astype(np.uint8))


def mirrored(image, random):
    return ImageOps.mirror(image)


def cropped(image, random):
    """Up to a tenth off each side."""
    left, top, right, bottom = random.uniform(0, 0.1, 4)
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


EDITS = [cropped, mirrored, recoloured, resized, recompressed]


def edited(image, random):
    """With one to five of the edits."""
    for index in sorted(random.choice(len(EDITS), random.integers(1, 6), replace=False)):
        image = EDITS[index](image, random)
    return image
