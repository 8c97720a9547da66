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

from faceprobe.core.devices import why_no_gpu
from faceprobe.core.errors import UserError
from faceprobe.embedding.embedder import OUTLINES_ARE_FOR, Array, Prepared

# Each size is tried in turn. InsightFace's usual 640 px finds small faces but few close-ups.
DETECTION_SIZES = (256, 640, 128)
CROP = 112
OUTLINE = 106  # The number of landmarks in a face's outline.
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class Pack:
    """Loads a folder's ONNX networks, and tells them apart by their inputs and outputs."""

    def __init__(self, folder: Path, gpu: bool, crops: bool) -> None:
        """With `crops`, an image of ArcFace's own size is a face that is already aligned."""
        self.crops = crops
        onnxruntime.set_default_logger_severity(3)  # The packs declare a batch of 1, and warn.
        warnings.filterwarnings("ignore", category=FutureWarning, module="insightface")
        if gpu:
            onnxruntime.preload_dlls()
        files = sorted(path for path in folder.glob("*.onnx") if not path.name.startswith("."))
        self.folder = folder
        self.sessions = {path: _session(path, gpu) for path in files}
        self.detector = SCRFD(
            *self.only(_is_detector, "face detector"), static_shape_sessions=False
        )

    def only(self, fits: Callable[[Any], bool], role: str) -> tuple[str, Any]:
        """Returns the path and the session of the one network that `fits` accepts."""
        paths = [path for path, session in self.sessions.items() if fits(session)]
        if len(paths) != 1:
            names = ", ".join(path.name for path in paths) or "none"
            raise UserError(f"The pack {self.folder} must hold exactly one {role}; found: {names}.")
        return str(paths[0]), self.sessions[paths[0]]

    def face(self, bgr: Any) -> tuple[Array, Array, int | None] | None:
        """Returns the most prominent face's box and five landmarks, and the number of faces.

        Returns None if no face is found. An aligned crop skips detection, and so has no count.
        The count misses a face that is too small to detect at the first size that finds one.
        """
        if self.crops and bgr.shape[:2] == (CROP, CROP):
            return np.array([0, 0, CROP, CROP], np.float32), arcface_dst, None
        for size in DETECTION_SIZES:
            boxes, landmarks = self.detector.detect(bgr, input_size=(size, size))
            if len(boxes):
                index = _most_prominent(boxes, bgr.shape[1::-1])
                return boxes[index], landmarks[index], len(boxes)
        return None


class Outliner:
    """Finds a face's five landmarks and, with `outlines`, the 106 of its outline."""

    def __init__(self, pack: Path, outlines: bool, crops: bool = False) -> None:
        self.pack = Pack(pack, gpu=False, crops=crops)
        role = "model of 106 landmarks, such as 2d106det.onnx"
        try:
            self.network = Landmark(*self.pack.only(_is_outliner, role)) if outlines else None
        except UserError as error:
            raise UserError(f"{error} {OUTLINES_ARE_FOR}") from error

    def points(self, image: Image.Image) -> dict[str, list[float]]:
        """Returns the `landmarks` and any `outline` as flat x and y, or nothing without a face."""
        bgr = _bgr(image)
        face = self.pack.face(bgr)
        if face is None:
            return {}
        box, landmarks, _ = face
        points = {"landmarks": landmarks.ravel().tolist()}
        if self.network:
            points["outline"] = self.network.get(bgr, Face(bbox=box)).ravel().tolist()
        return points


class ArcFace:
    def __init__(self, pack: Path, gpu: bool, crops: bool = False) -> None:
        self.pack, self.gpu = Pack(pack, gpu, crops), gpu
        path, session = self.pack.only(_is_recogniser, "ArcFace model")
        self.name = f"ArcFace ({Path(path).stem})"
        self.network = ArcFaceONNX(path, session)

    def prepare(self, image: Image.Image) -> Prepared | None:
        bgr = _bgr(image)
        face = self.pack.face(bgr)
        if face is None:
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
    """Returns the index of the box that is largest and most central, as InsightFace chooses.

    A box scores its area, less twice its squared distance from the image's centre.
    """
    corner, opposite = boxes[:, :2], boxes[:, 2:4]
    off_centre = (corner + opposite) / 2 - np.array(size) // 2
    return int(((opposite - corner).prod(axis=1) - 2 * (off_centre**2).sum(axis=1)).argmax())


def _session(path: Path, gpu: bool) -> Any:
    """Loads an ONNX network, and refuses to fall back from the GPU to the CPU in silence."""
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


def _is_detector(session: Any) -> bool:
    return len(session.get_outputs()) in (9, 15)  # Scores, boxes and landmarks at 3 or 5 scales.


def _is_recogniser(session: Any) -> bool:
    shapes = [tensor.shape[2:] for tensor in session.get_inputs()]
    return shapes == [[CROP, CROP]] and len(session.get_outputs()) == 1


def _is_outliner(session: Any) -> bool:
    return [tensor.shape[1:] for tensor in session.get_outputs()] == [[2 * OUTLINE]]
