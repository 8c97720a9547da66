"""ArcFace (Deng et al., 2019) through InsightFace: detect, align, then embed in batches."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from insightface.app.common import Face
from insightface.model_zoo.arcface_onnx import ArcFaceONNX
from insightface.model_zoo.landmark import Landmark
from insightface.model_zoo.scrfd import SCRFD
from insightface.utils.face_align import arcface_dst, norm_crop
from PIL import Image

from faceprobe.core.errors import UserError
from faceprobe.core.gpus import why_no_gpu
from faceprobe.embedding.embedder import Array, Prepared
from faceprobe.embedding.landmarks import OUTLINES_ARE_FOR

# Tried in turn. InsightFace's usual 640 px finds small faces, but misses most close-ups.
DETECTION_SIZES = (256, 640, 128)
CROP = 112
OUTLINE = 106  # landmarks
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class Pack:
    """A folder's networks, each known by the shapes that it takes and gives."""

    def __init__(self, folder: Path, gpu: bool, crops: bool) -> None:
        """With `crops`, an image of ArcFace's own size is a face that is already aligned."""
        self.crops = crops
        onnxruntime.set_default_logger_severity(3)  # The packs declare a batch of 1, and warn.
        warnings.filterwarnings("ignore", category=FutureWarning, module="insightface")
        if gpu:
            onnxruntime.preload_dlls()
        files = sorted(path for path in folder.glob("*.onnx") if not path.name.startswith("."))
        self.folder, self.sessions = folder, {path: _session(path, gpu) for path in files}
        self.detector = SCRFD(*self.only(_detects, "face detector"), static_shape_sessions=False)

    def only(self, fits: Callable[[Any], bool], role: str) -> tuple[str, Any]:
        found = [path for path, session in self.sessions.items() if fits(session)]
        if len(found) != 1:
            names = ", ".join(path.name for path in found) or "none"
            raise UserError(f"The pack {self.folder} must hold exactly one {role}; found: {names}.")
        return str(found[0]), self.sessions[found[0]]

    def face(self, bgr: Any) -> tuple[Array, Array, int | None] | None:
        """The most prominent one's box and five landmarks, and the count of faces."""
        if self.crops and bgr.shape[:2] == (CROP, CROP):
            return np.array([0, 0, CROP, CROP], np.float32), arcface_dst, None
        for size in DETECTION_SIZES:
            boxes, landmarks = self.detector.detect(bgr, input_size=(size, size))
            if len(boxes):
                index = _most_prominent(boxes, bgr.shape[1::-1])
                return boxes[index], landmarks[index], len(boxes)
        return None


class Outliner:
    def __init__(self, pack: Path, outlines: bool, crops: bool = False) -> None:
        self.pack = Pack(pack, gpu=False, crops=crops)
        role = "model of 106 landmarks, such as 2d106det.onnx"
        try:
            self.network = Landmark(*self.pack.only(_outlines, role)) if outlines else None
        except UserError as error:
            raise UserError(f"{error} {OUTLINES_ARE_FOR}") from error

    def points(self, image: Image.Image) -> dict[str, list[float]]:
        if not (face := self.pack.face(bgr := _bgr(image))):
            return {}
        found = {"landmarks": face[1]}
        if self.network:
            found["outline"] = self.network.get(bgr, Face(bbox=face[0]))
        return {name: points.ravel().tolist() for name, points in found.items()}


class ArcFace:
    def __init__(self, pack: Path, gpu: bool, crops: bool = False) -> None:
        self.pack, self.gpu = Pack(pack, gpu, crops), gpu
        path, session = self.pack.only(_recognises, "ArcFace model")
        self.name = f"ArcFace ({Path(path).stem})"
        self.network = ArcFaceONNX(path, session)

    def prepare(self, image: Image.Image) -> Prepared | None:
        if not (face := self.pack.face(bgr := _bgr(image))):
            return None
        _, landmarks, faces = face
        return Prepared(norm_crop(bgr, landmarks, CROP), landmarks.ravel().tolist(), faces)

    def aligned(self, image: Image.Image, landmarks: list[float]) -> Prepared:
        return Prepared(norm_crop(_bgr(image), np.reshape(landmarks, (5, 2)), CROP), landmarks)

    def embed(self, inputs: list[Array]) -> Array:
        # One crop at a time stays within a CPU's cache.
        batches = [inputs] if self.gpu else [[crop] for crop in inputs]
        return np.concatenate([self.network.get_feat(batch) for batch in batches])


def _bgr(image: Image.Image) -> Any:
    return np.frombuffer(image.tobytes("raw", "BGR"), np.uint8).reshape(image.height, -1, 3)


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


def _outlines(session: Any) -> bool:
    return [given.shape[1:] for given in session.get_outputs()] == [[2 * OUTLINE]]
