"""The pinned environments: that they resolve on older systems, install, and run."""

import zipfile

import pytest

from faceprobe.core.errors import UserError
from faceprobe.core.locations import WORKFLOW
from faceprobe.core.packages import run_uv
from faceprobe.environments.pinned import Environment
from support.environments import run_in
from support.locations import CACHE

NAMES = sorted(path.stem for path in (WORKFLOW / "envs").glob("*.txt"))
ROCKY_8 = "--python-platform=x86_64-manylinux_2_28", "--python-version=3.11", "--only-binary=:all:"


def resolved(environment, path):
    options = environment.files[".in"].name, *environment.uv_options(), f"--output-file={path}"
    run_uv("pip", "compile", *ROCKY_8, *options, stdin=environment.constraints(), purpose="resolve")
    return dict(line.split("==") for line in path.read_text().splitlines() if line[:1].isalpha())


@pytest.mark.parametrize("name", NAMES)
def test_the_pins_resolve_to_wheels_alone_on_glibc_2_28(name, tmp_path):
    environment = Environment(name, tmp_path)
    versions = resolved(environment, tmp_path / "resolved.txt")
    assert versions.keys() - environment.pins().keys() == set()


def offer(folder, name, version, code=""):
    """A wheel in a folder, as a cluster's own mirror has them."""
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        about = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{about}/RECORD", "")


@pytest.mark.parametrize(
    ("name", "gpu", "build"),
    [
        ("vllm", True, ""),
        ("vllm", False, ""),
        ("transformers", True, ""),
        ("transformers", False, "+cpu"),
    ],
)
def test_a_mirrors_cpu_build_serves_only_on_a_cpu_and_without_torchvision(
    tmp_path, monkeypatch, name, gpu, build
):
    environment = Environment(name, tmp_path, gpu=gpu)
    release = environment.pins()["torch"]
    offer(tmp_path, "torch", f"{release}+cpu")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    assert resolved(environment, tmp_path / "resolved.txt")["torch"] == release + build


def test_an_environment_whose_packages_do_not_import_is_not_ready(tmp_path, monkeypatch):
    offer(tmp_path, "torchvision", "0.0.0", "raise RuntimeError('torchvision::nms does not exist')")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    for suffix in "in", "txt":
        (tmp_path / f"mine.{suffix}").write_text("torchvision==0.0.0")
    environment = Environment(str(tmp_path / "mine"), tmp_path)
    with pytest.raises(UserError, match="do not import together: RuntimeError: torchvision::nms"):
        environment.build()
    assert not environment.ready.exists()


def test_the_launcher_needs_no_compiler_on_glibc_2_28(tmp_path):
    """One of Snakemake's dependencies has no wheel, and is plain Python."""
    run_uv(
        *("pip", "compile", *ROCKY_8, "--no-binary=connection-pool", f"--directory={WORKFLOW}"),
        *("pyproject.toml", "--constraints=requirements.txt", f"--output-file={tmp_path}/all.txt"),
        purpose="resolve",
    )
    assert "snakemake==" in (tmp_path / "all.txt").read_text()


def test_arcface_for_cuda_12_resolves_to_its_libraries_alone(tmp_path):
    environment = Environment("faces", tmp_path, cuda=12)
    versions = resolved(environment, tmp_path / "resolved.txt")
    libraries = [name for name in versions if name.startswith("nvidia-")]
    assert libraries
    assert all(name.endswith("-cu12") for name in libraries)
    assert all(f"{name}=={v}" in environment.constraints() for name, v in versions.items())


@pytest.mark.parametrize(
    "name", [name for name in NAMES if "torch" in Environment(name, CACHE).pins()]
)
def test_cuda_12_takes_other_builds_of_the_same_releases(name, tmp_path):
    usual, older = Environment(name, tmp_path), Environment(name, tmp_path, cuda=12)
    assert usual.folder != older.folder
    assert "--torch-backend=cu129" in older.uv_options()
    for package in usual.pins().keys() & {"torch", "torchaudio", "torchvision", "vllm"}:
        [line] = [
            each
            for each in older.constraints().splitlines()
            if each.startswith((f"{package}==", f"{package} @"))
        ]
        assert f"{usual.pins()[package]}+cu129" in line
    assert "cuda-toolkit==13" not in older.constraints()


@pytest.mark.envs
@pytest.mark.parametrize("cuda", [12, 13])
def test_the_gpu_build_of_onnxruntime_also_embeds_on_a_cpu(study, cuda):
    code = "import onnxruntime as o; print(o.cuda_version, o.get_available_providers())"
    output = run_in("faces", "-c", code, cuda=cuda)
    assert output.startswith(f"{cuda}.")
    assert "CUDAExecutionProvider" in output
    study.config["cluster"] = {"cuda": cuda}
    study.config["embedding"]["device"] = "auto"
    assert "Mean cosine" in study.snakemake("pairs")


@pytest.mark.envs
def test_tensorflow_imports_beside_vllm_as_molmos_processor_needs():
    code = "import vllm.model_executor.models.molmo, tensorflow, triton; print('imported')"
    assert "imported" in run_in("transformers-4", "-c", code)
