"""ArcFace (Deng et al., 2019) through InsightFace: detect, align, then embed in batches."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from insightface.model_zoo.arcface_onnx import ArcFaceONNX
from insightface.model_zoo.scrfd import SCRFD
from insightface.utils.face_align import norm_crop
from PIL import Image

from faceprobe.core.errors import UserError
from faceprobe.core.gpus import why_no_gpu
from faceprobe.embedding.embedder import Array, Prepared

# Tried in turn. InsightFace's usual 640 px finds small faces, but misses most close-ups.
DETECTION_SIZES = (256, 640, 128)
CROP = 112
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class ArcFace:
    def __init__(self, pack: Path, gpu: bool) -> None:
        onnxruntime.set_default_logger_severity(3)  # The packs declare a batch of 1, and warn.
        warnings.filterwarnings("ignore", category=FutureWarning, module="insightface")
        if gpu:
            onnxruntime.preload_dlls()
        files = sorted(path for path in pack.glob("*.onnx") if not path.name.startswith("."))
        sessions = {path: _session(path, gpu) for path in files}
        detector = _only([p for p, s in sessions.items() if _detects(s)], "face detector", pack)
        network = _only([p for p, s in sessions.items() if _recognises(s)], "ArcFace model", pack)
        self.gpu = gpu
        self.name = f"ArcFace ({network.stem})"
        self.detector = SCRFD(str(detector), sessions[detector], static_shape_sessions=False)
        self.network = ArcFaceONNX(str(network), sessions[network])

    def prepare(self, image: Image.Image) -> Prepared | None:
        bgr = np.frombuffer(image.tobytes("raw", "BGR"), np.uint8).reshape(image.height, -1, 3)
        for size in DETECTION_SIZES:
            boxes, landmarks = self.detector.detect(bgr, input_size=(size, size))
            if len(boxes):
                face = landmarks[_most_prominent(boxes, image.size)]
                return Prepared(norm_crop(bgr, face, CROP), face.ravel().tolist(), len(boxes))
        return None

    def embed(self, inputs: list[Array]) -> Array:
        # One crop at a time stays within a CPU's cache.
        batches = [inputs] if self.gpu else [[crop] for crop in inputs]
        return np.concatenate([self.network.get_feat(batch) for batch in batches])


def _most_prominent(boxes: Array, size: tuple[int, int]) -> int:
    """By its area less twice its squared distance from the centre, as InsightFace chooses."""
    corner, opposite = boxes[:, :2], boxes[:, 2:4]
    off_centre = (corner + opposite) / 2 - np.array(size) // 2
    return int(((opposite - corner).prod(axis=1) - 2 * (off_centre**2).sum(axis=1)).argmax())


def _session(path: Path, gpu: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A thread per batch is twice as fast as threads per layer.
    try:
        session = onnxruntime.InferenceSession(path, options, providers=[CUDA if gpu else CPU])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise UserError(f"Cannot load {path}: {error}. Get the pack again.") from error
    if gpu and CUDA not in session.get_providers():
        raise UserError(
            "Embedding was to run on a GPU, but onnxruntime could not start CUDA. "
            f"{why_no_gpu(getattr(onnxruntime, 'cuda_version', None))} "
            "To do without, set `embedding.device: cpu`."
        )
    session.disable_fallback()
    return session


def _detects(session: Any) -> bool:
    return len(session.get_outputs()) in (9, 15)  # Scores, boxes and landmarks at 3 or 5 scales.


def _recognises(session: Any) -> bool:
    shapes = [given.shape[2:] for given in session.get_inputs()]
    return shapes == [[CROP, CROP]] and len(session.get_outputs()) == 1


def _only(found: list[Path], role: str, pack: Path) -> Path:
    if len(found) != 1:
        names = ", ".join(path.name for path in found) or "none"
        raise UserError(f"The pack {pack} must hold exactly one {role}; found: {names}.")
    return found[0]
