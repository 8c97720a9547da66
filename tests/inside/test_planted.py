"""Models with a planted answer, from their pictures through the hooks to the diagnosis."""

from pathlib import Path

import polars as pl
import pytest

from faceprobe.analysis.answers.reader import read_answers
from faceprobe.analysis.design import Design
from faceprobe.analysis.scores import score_models
from faceprobe.config.study import validate
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.inference.transformers_engine import reference
from faceprobe.inside import recorder, worker
from faceprobe.stages.activations import FeatureStore
from faceprobe.tables.reader import Frame
from support.planted_models import BACKGROUND, Planted, Processor, draw_faces, quartets

pytestmark = pytest.mark.usefixtures("workers_in_this_process")


def study_in(folder):
    model = {"name": "m", "checkpoint": str(folder), "device": "cpu"}
    config = {"controls": {"face_only": True, "inside": True}, "models": [model]}
    return validate(config | {"work": folder.parent / "work"}, "the test")


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp("planted"), read_pairs(Frame("", quartets(300)))
    return folder, pairs, draw_faces(pairs, folder / "faces", study_in(folder / "any").stimuli)


@pytest.fixture
def look_at(faces, monkeypatch, request):
    folder, pairs, edits = faces

    def look(model, count=None):
        checkpoint = folder / request.node.name
        checkpoint.mkdir(exist_ok=True)
        (checkpoint / "config.json").write_text(f'{{"nature": "{request.node.name}"}}')
        (checkpoint / "model.safetensors").touch()
        monkeypatch.setattr(reference, "load_model", lambda *_: model)
        monkeypatch.setattr(reference, "load_processor", lambda *_: Processor())
        study = study_in(checkpoint)
        return FeatureStore(study.asked[0], pairs[:count], edits, folder / "faces", study)

    return look


def tables_of(look):
    """With the model's own verdicts, from passes without any hook."""
    model, rows = reference.Reference(look.model, Path()), []
    for condition, shown in look.shown.items():
        for pair_id, images in shown.items():
            odds, _ = model.answer(look.pictures.shown(images), "Same?")
            rows.append(("m", condition, pair_id, "Yes" if odds > 0 else "No", odds))
    columns = "model", "condition", "item", "text", "log_odds"
    answers = pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
    design = Design(Frame("", look.pairs.table), None, look.study)
    given = read_answers([Frame("", answers)], design.pairs.table)
    return score_models(given, design, look.read())


@pytest.mark.long
@pytest.mark.parametrize(
    ("nature", "diagnosis"),
    [
        ({"looks_at": BACKGROUND}, "not above the pixels"),
        ({"keeps": False}, "vision to projector"),
        ({"compares": False, "says": False}, "language to answer"),
        ({"says": False}, "answer to verdict"),
        ({}, "no loss shown"),
    ],
    ids=["background", "lost", "uncompared", "unsaid", "said"],
)
def test_each_planted_model_gets_its_diagnosis(look_at, nature, diagnosis):
    (look := look_at(Planted(**nature))).compute()
    tables = tables_of(look)
    assert tables["diagnosis"]["diagnosis"].item() == diagnosis, tables["diagnosis"]["reason"][0]
    chosen = tables["inside"].filter(pl.col("layer").is_null(), pl.col("condition").is_null())
    aucs = dict(chosen["stage", "value"].rows())
    assert aucs["vision"] > 0.95 > 0.6 > aucs["pixels"]  # On whole images, the background will do.


def test_each_image_passes_through_the_tower_once_and_a_killed_job_continues(look_at, monkeypatch):
    look, add, parts = look_at(model := Planted(), 24), worker.Chunks.add, []

    def add_until_killed(store, rows):
        if len(parts) == 1:
            raise KeyboardInterrupt
        parts.append(add(store, rows))

    with monkeypatch.context() as patch:
        patch.setattr(worker.Chunks, "add", add_until_killed)
        with pytest.raises(KeyboardInterrupt):
            look.compute()
    assert len(look.missing()) == 2 * (24 + 24) - worker.VIEWS_PER_CHUNK

    recorder.Recorder(look.model, Path())
    model.encoded = 0
    recorder.Recorder(look.model, Path())
    at_the_start, model.encoded = model.encoded, 0
    look.compute()
    assert model.encoded - at_the_start == 2 * 24 - worker.VIEWS_PER_CHUNK // 2
    assert not look_at(model, 24).missing()


def test_a_model_whose_layers_need_the_pixels_gets_them_and_the_same_features(look_at):
    class Needy(Planted):
        def forward(self, input_ids, pixel_values=None, use_cache=False):
            self.layers[0].function = lambda states: states * (1 if pixel_values is None else 2)
            return super().forward(input_ids, pixel_values)

    found = []
    for model in Planted(), Needy():
        look = look_at(model, 4)
        hooked = recorder.Recorder(look.model, Path())
        pictures = look.pictures.shown(["0a.png", "0b.png"])
        found.append((hooked.reuses, hooked.of_a_pair(pictures, "Same?")["answer", 2].tolist()))
    assert found == [(True, found[0][1]), (False, found[0][1])]
