import re
import runpy

import pytest
import yaml
from snakemake.common.configfile import load_configfile

from faceprobe.config.loader import as_written
from faceprobe.config.models import without_nulls
from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.workflow.studies import load_study, study_of
from support.locations import REPOSITORY
from support.study import KNOWN_MODELS, SMOLVLM


def served(url):
    return {"models": [{"checkpoint": "eye", "server": {"url": url}}]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"pair": {}}, "unknown key 'pair'. Did you mean 'pairs'"),
        ({"pairs": {"per_stup": 3}}, "pairs: unknown key 'per_stup'. Did you mean 'per_setup'"),
        ({"pairs": {"per_setup": 0}}, "pairs.per_setup: .* but it is 0"),
        ({"scoring": {"tau_same": 80}}, "scoring.tau_same: .* but it is 80"),
        ({"pairs": {"bands": {"Same": [0, 1]}}}, "only `strategy: band` uses"),
        ({"pairs": {"strategy": "band", "bands": {"Same": [1, 0]}}}, "lower cosine to a higher"),
        ({"dataset": {"manifest": "m.csv"}}, "only the kind manifest uses `dataset.manifest`"),
        ({"dataset": {"kind": "manifest"}}, "needs its table in `dataset.manifest`"),
        ({"dataset": {"kind": "pairs"}}, "needs their file in `pairs.ready_made`"),
        ({"embedding": {"vectors": "e.npy"}}, "only the kind manifest uses `embedding.vectors`"),
        (served("https://example.org/v1"), "faces would be sent to example.org"),
        (served("http://localhost.example.org"), "faces would be sent"),
        (served("http://me:secret@localhost/v1"), "no key or password in it"),
        ({"models": [{"checkpoint": "a/m", "engine": "openai"}]}, "go together"),
        ({"controls": {"swaped": True}}, "controls: unknown key 'swaped'. Did you mean 'swapped'"),
        ({"cluster": None}, "cluster: it has no value"),
        ({"study": None}, "study: '' becomes a file name"),
        ({"study": "../elsewhere"}, "becomes a file name"),
        ({"models": ["smolvlm-265m"]}, "Did you mean 'smolvlm-256m'"),
        ({"models": [{"name": "a", "checkpont": "b/c"}]}, "Did you mean 'checkpoint'"),
        ({"models": ["Molmo-7B-O"]}, "allow that with `trust_remote_code: true`"),
        ({"models": ["someone/Molmo-7B-O"]}, "allow that with `trust_remote_code: true`"),
        ({"models": ["allenai/Molmo-7B-O-0924"]}, "allow that with `trust_remote_code: true`"),
        ({"cluster": {"gpu_type": "a100; true"}}, "cluster.gpu_type: String should match"),
        ({"cluster": {"cuda": 11}}, "cluster.cuda: Input should be 12 or 13"),
        ({"models": [{"checkpoint": "a/m", "chat_template_kwargs": {"tokenize": 1}}]}, "itself"),
        ({"models": ["a/m", "b/m"]}, "2 models are named 'm'"),
        ({"models": [{"checkpoint": "a/m", "engine_args": {"dtype": "half"}}]}, "own key 'dtype'"),
    ],
)
def test_a_mistake_is_named_with_its_key(config, message):
    with pytest.raises(UserError, match=message):
        study_of(config, "c.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: [a/b]\nstudy: s\nmodels: [a/c]", "'models' is set on line 1 and again on line 3"),
        ("embedding: {resources: {minutes: 2:00:00}}", "valid integer, but it is '2:00:00'"),
        ("models:\n- {name: a, processor: {max_pixels:200704}}", "line 2, 'max_pixels:200704' is"),
        ("models: [{chat_template_kwargs: {enable_thinking=false}}]", "a key with no value"),
        ("probes: {identity: Is it one person, or not?}", "line 1, 'or not.' is read as a key"),
        ("probes: {paraphrases: [Is this one person, in both photos]}", "line 1, a comma ends"),
        ("models:\n- name: a\n  processor:\n    do_resize: no", "line 4, no may be a text or"),
        ("work: $NO_SUCH_FOLDER/work", "NO_SUCH_FOLDER is not set"),
        ("probes:\n  identity: Is photo #1 the same as photo #2?", "line 2, .* at 'Is photo'"),
        ("probes:\n  paraphrases:\n  - Is photo # 1 also photo # 2?", "takes '# 1 also"),
        ("probes:\n  instruction: Reply with #yes or #no.", "Put the text in quotes"),
    ],
)
def test_what_yaml_would_misread_is_refused(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_study([tmp_path / "c.yaml"])


AS_MEANT = """\
study: 1.10
work: $SCRATCH/work
cluster: {account: 2024_01, partition: 007}
pairs: {per_setup: 050, balance: no, match: [no, 1e3]}
report: {faces: off}
models:
  - checkpoint: ${SCRATCH}/m
    revision: 2026-12-01
    server: {url: "http://127.0.0.1:8000/v1"}
    engine_args: {top_p: 1e-3, stop: 'no', since: 2026-12-01}
"""


@pytest.mark.parametrize("reader", ["faceprobe", "snakemake"])
def test_a_config_means_what_its_writer_meant(tmp_path, monkeypatch, reader):
    monkeypatch.setenv("SCRATCH", "/scratch/me")
    (file := tmp_path / "c.yaml").write_text(AS_MEANT)
    study = load_study([file])
    if reader == "snakemake":
        changed = load_configfile(file) | {"audit": {"min_images": 5}}
        study = study_of(as_written(changed, [file], load_configfile), "")
        assert study.audit.min_images == 5
    [model] = study.models
    assert (study.study, str(study.work)) == ("1.10", "/scratch/me/work")
    assert (study.cluster.account, study.cluster.partition) == ("2024_01", "007")
    assert (study.pairs.per_setup, study.pairs.balance, study.pairs.match) == (
        50,
        [],
        ["no", "1e3"],
    )
    assert (study.report.faces, model.checkpoint) == (False, "/scratch/me/m")
    assert model.revision == "2026-12-01"
    assert model.engine_args == {"top_p": 0.001, "stop": "no", "since": "2026-12-01"}


def test_answers_in_a_folder_that_is_named_like_a_variable_are_not_left_behind(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "$SCRATCH" / "work").mkdir(parents=True)
    monkeypatch.setenv("SCRATCH", "/scratch/me")
    with pytest.raises(UserError, match=r"also exists by that name. Move it"):
        study_of({"work": "$SCRATCH/work"}, "")


@pytest.mark.parametrize(
    "arguments",
    [
        {"api_key": "hunter2hunter2"},
        {"extra_headers": {"Authorization": "Basic hunter2hunter2"}},
        {"provider": [{"x-goog-api-key": "hunter2hunter2"}]},
        {"user": "sk-hunter2hunter2hunter2"},
        {"hf_token": "hunter2hunter2"},
        "api_key=hunter2hunter2",
    ],
)
def test_a_secret_is_refused_and_not_shown(arguments):
    entry = served("http://localhost/v1")["models"][0] | {"engine_args": arguments}
    with pytest.raises(UserError, match=r"OPENAI_API_KEY|valid dictionary") as error:
        study_of({"models": [entry]}, "")
    assert "hunter2" not in str(error.value)
    assert one_model({"checkpoint": "a/b", "engine_args": {"hf_token": True, "eos_token": "</s>"}})


def test_a_comment_after_a_text_is_a_comment(tmp_path):
    text = (
        "study: s #mine\nprobes:\n  identity: One person? #why not?\n  instruction: Be brief # ok"
    )
    (tmp_path / "c.yaml").write_text(text)
    probes = load_study([tmp_path / "c.yaml"]).probes
    assert (probes.identity, probes.instruction) == ("One person?", "Be brief")


def test_a_yaml_anchor_may_be_merged_and_overridden(tmp_path):
    text = "models: [&a {checkpoint: a/b, max_tokens: 8}, {<<: *a, checkpoint: a/c}]"
    (tmp_path / "c.yaml").write_text(text)
    models = load_study([tmp_path / "c.yaml"]).models
    assert [(model.name, model.max_tokens) for model in models] == [("b", 8), ("c", 8)]


def test_a_hugging_face_id_is_a_whole_entry():
    [model] = validate({"models": ["acme/Eye-2B"]}, "").models
    assert (model.name, model.engine, model.dtype) == ("Eye-2B", "vllm", "bfloat16")
    assert not model.trust_remote_code


def test_an_entry_changes_only_what_it_names_of_a_known_model():
    [model] = validate({"models": [{"name": "smolvlm-256m", "resources": {"gpus": 1}}]}, "").models
    assert (model.engine, model.dtype, model.device) == ("transformers", "float32", "cpu")
    assert model.processor == {"do_image_splitting": False}
    assert (model.resources.gpus, model.resources.memory_gb) == (1, 6)


def one_model(entry):
    return validate({"models": [entry]}, "").models[0]


@pytest.mark.parametrize("spelled", [str, str.lower, "https://huggingface.co/{}/".format])
@pytest.mark.parametrize("entry", [each for each in KNOWN_MODELS if "stitched" not in each["name"]])
def test_the_hub_id_of_a_known_model_gets_its_entry(entry, spelled):
    by_name = one_model(entry)
    by_id = one_model(entry | {"name": "mine", "checkpoint": spelled(by_name.checkpoint)})
    assert by_id.checkpoint.lower() == by_name.checkpoint.lower()
    unnamed = {"exclude": {"name", "checkpoint"}}
    assert by_id.model_dump(**unnamed) == by_name.model_dump(**unnamed)


def test_a_known_id_keeps_its_own_name_and_on_another_engine_its_own_settings():
    assert one_model("Qwen/Qwen2.5-VL-7B-Instruct").name == "Qwen2.5-VL-7B-Instruct"
    model = one_model({"checkpoint": SMOLVLM, "engine": "vllm"})
    assert (model.device, model.environment, model.processor) == ("cuda", "vllm", {})


def test_null_removes_a_setting_of_the_catalogue_also_once_the_config_is_frozen():
    removed = dict.fromkeys(["chat_template", "engine_args", "environment"])
    molmo = {"name": "Molmo-7B-O", "trust_remote_code": True, "resources": {"memory_gb": None}}
    qwen = {"name": "Qwen2.5-VL-7B", "processor": {"max_pixels": None, "min_pixels": 4}}
    study = validate({"models": [molmo | removed, qwen]}, "")
    molmo, qwen = validate(study.model_dump(mode="json"), "").models
    assert (molmo.chat_template, molmo.environment, molmo.resources.memory_gb) == (None, "vllm", 48)
    assert without_nulls(molmo.engine_args) == {}
    assert without_nulls(qwen.processor) == {"min_pixels": 4}


PAPERS = ["male", "young", "pale_skin"]


@pytest.mark.parametrize(
    ("overlay", "expected"),
    [
        ("study: paper", ("verified", PAPERS, 500)),
        ("pairs: {strategy: auto}", ("verified", PAPERS, 500)),
        ("pairs: {strategy: extremes, balance: [male]}", ("extremes", ["male"], 500)),
        ("{dataset: {kind: folders}, pairs: {match: []}}", ("verified", [], 500)),
        ("pairs: {match: [age], ordinary: 20}", ("verified", ["age"], 20)),
        ("pairs: {ready_made: pairs.csv}", ("verified", [], 0)),
        ((REPOSITORY / "studies/replication.yaml").read_text(), ("published", [], 0)),
    ],
)
def test_a_study_is_verified_balanced_and_has_ordinary_pairs_unless_it_says_otherwise(
    tmp_path, overlay, expected
):
    (tmp_path / "c.yaml").write_text(overlay)
    pairs = load_study([tmp_path / "c.yaml"]).pairs
    assert (pairs.strategy, pairs.balance, pairs.ordinary) == expected
    assert validate({}, "").pairs.strategy == "verified"


def test_the_verified_study_is_the_default_one_with_every_control():
    default, verified = load_study([]), load_study([REPOSITORY / "studies/verified.yaml"])
    assert all(verified.controls.values())
    others = {"exclude": {"study", "controls"}}
    assert verified.model_dump(**others) == default.model_dump(**others)


def test_a_resolved_config_reads_back_unchanged():
    study = validate({"models": KNOWN_MODELS}, "")
    assert validate(study.model_dump(mode="json"), "") == study


def test_an_overlay_merges_mappings_and_replaces_lists():
    demo = load_study([REPOSITORY / "studies" / "demo.yaml"])
    assert [model.name for model in demo.models] == ["smolvlm-256m"]
    assert (demo.embedding.device, demo.embedding.pack) == ("cpu", "buffalo_l")


def laid_over_each_other(folder, *configs):
    paths = [folder / f"{index}.yaml" for index in range(len(configs))]
    for path, config in zip(paths, configs, strict=True):
        path.write_text(yaml.safe_dump(config))
    return load_study(paths)


A_MANIFEST = {
    "dataset": {"kind": "manifest", "manifest": "m.csv", "name": "Our Faces"},
    "embedding": {"vectors": "e.npy", "name": "OurNet"},
    "audit": {"embedding": {"vectors": "a.npy"}},
}
BANDS = {"strategy": "band", "bands": {"Same": [0, 1]}, "spread": True, "skip_flagged": True}


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (A_MANIFEST, {"dataset": {"kind": "folders"}}),
        ({"dataset": {"kind": "folders", "person_level": 2}}, {"dataset": {"kind": "orl"}}),
        ({"pairs": BANDS}, {"pairs": {"strategy": "verified"}}),
        ({"pairs": {"equal_groups": True}}, {"pairs": {"match": []}}),
        ({"pairs": {"ready_made": "p.txt", "format": "lfw"}}, {"pairs": {"ready_made": None}}),
    ],
)
def test_one_error_says_how_to_undo_what_an_earlier_file_set(tmp_path, earlier, later):
    with pytest.raises(UserError, match="carries over from earlier config files") as refusal:
        laid_over_each_other(tmp_path, earlier, later)
    problem, _, advice = str(refusal.value).splitlines()[1].partition("so write")
    section = re.findall(r"^  (\w+):", problem)
    undoings = []
    for key, value in re.findall(r"`([\w.]+): (\w+)`", advice):
        undoing = yaml.safe_load(value)
        for name in reversed([*section, *key.split(".")]):
            undoing = {name: undoing}
        undoings.append(undoing)
    study = laid_over_each_other(tmp_path, earlier, later, *undoings)
    assert (study.dataset.name, study.embedding.name) == (None, None)


@pytest.mark.parametrize(
    "choosing",
    [
        BANDS,
        {"strategy": "published"},
        {"balance": ["male"], "equal_groups": True},
        {"max_per_identity": 1},
    ],
)
def test_ready_made_pairs_are_taken_however_an_earlier_file_chose_pairs(tmp_path, choosing):
    ready_made = {"pairs": {"ready_made": "p.csv"}}
    over_it = laid_over_each_other(tmp_path, {"pairs": choosing}, ready_made)
    assert over_it == laid_over_each_other(tmp_path, ready_made)


def test_only_the_demo_may_switch_embedder():
    studies = {path.stem: load_study([path]) for path in (REPOSITORY / "studies").glob("*.yaml")}
    assert load_study([]).embedding.fallback is None
    assert [name for name, study in studies.items() if study.embedding.fallback] == ["demo"]


def test_every_example_in_the_docs_is_a_valid_overlay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs" / "checkpoint-500").mkdir(parents=True)
    pages = "".join(path.read_text() for path in (REPOSITORY / "docs").glob("*.md"))
    studies = []
    for example in re.findall(r"^```yaml\n(.*?)^```", pages, re.M | re.S):
        (tmp_path / "example.yaml").write_text(example)
        studies.append(load_study([tmp_path / "example.yaml"]))
    assert len(studies) == pages.count("```yaml") > 0
    assert load_study([]) not in studies


@pytest.mark.parametrize("name", ["config.md", "architecture.md"])
def test_a_generated_page_is_what_make_docs_writes(name):
    page = runpy.run_path(REPOSITORY / "docs" / "generate.py")["PAGES"][name]()
    assert (REPOSITORY / "docs" / name).read_text() == page
    assert "| None |" not in page  # A key with no description.
