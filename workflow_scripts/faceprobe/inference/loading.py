"""Each engine by its name. An engine's library is installed only in that engine's environment."""

from pathlib import Path

from faceprobe.config.models import Model
from faceprobe.inference.engine import NO_ROOM, Engine, FrontEnd, LocalEngine, Room


def load_server(model: Model) -> Engine:
    from faceprobe.inference.server_engine.engine import ServerEngine

    return ServerEngine(model)


def load_engine(model: Model, folder: Path, room: Room = NO_ROOM) -> LocalEngine:
    if model.engine == "vllm":
        from faceprobe.inference.vllm_engine.engine import VllmEngine

        return VllmEngine(model, folder, room)
    from faceprobe.inference.transformers_engine.engine import TransformersEngine

    return TransformersEngine(model, folder)


def load_front_end(model: Model, folder: Path, room: Room) -> FrontEnd:
    if model.engine == "vllm":
        from faceprobe.inference.vllm_engine.front_end import VllmFrontEnd

        return VllmFrontEnd(model, folder, room)
    from faceprobe.inference.transformers_engine.front_end import TransformersFrontEnd

    return TransformersFrontEnd(model, folder)
