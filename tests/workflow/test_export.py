"""An export scores again by itself, and holds nothing that shows a face or names its authors."""

import base64
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyarrow.parquet import read_metadata

from faceprobe import load
from faceprobe.commands.export.folder import export
from faceprobe.tables.schemas import RESULTS
from support.stub_server import KEY, StubServer
from support.wired import replies

LOGIN = "zqlogin"  # Every planted marker starts with zqzq_, but for this one.
QUESTIONS = """\
id,region,question,celeba_attribute,comment
nose,nose,Does this person have a big nose?,big_nose,zqzq_comment
skipped,hair,Is zqzq_unasked there?,,
jaw,jaw,Is the jaw square?,,
too,hair,Is zqzq_unasked here too?,,
"""
OWN_CODE = """\
def says_same(per_pair):  # zqzq_code
    return per_pair["verdict"] == "same"

def flipped(image):
    return image.rotate(180)
"""
RENAMED = {
    "the vectors of zqzq_vectors.npy": "the vectors of vectors.npy",
    f"{LOGIN}-ft": "anonymous-1",
}


def served_by_name(number, request):
    status, body, headers = replies(number, request)
    message = body["choices"][0]["message"]
    if message["content"][-2] in "0123":
        message["content"] = "  Hmm,\nhard to say."
    return status, body | {"model": "/srv/zqzq_served"}, headers


def write_own_files(study, home):
    """Gives the settings that name them."""
    home.mkdir(parents=True)
    (home / "zqzq_questions.csv").write_text(QUESTIONS)
    (home / "zqzq_mine.py").write_text(OWN_CODE)
    (home / "zqzq_read.csv").write_text('text,reading\n"hmm, hard to say.",no\nzqzq_unused,yes\n')
    shutil.copy(study.path / "vectors.npy", home / "zqzq_vectors.npy")
    pl.read_csv(study.path / "images.csv").with_columns(
        big_nose=pl.int_range(pl.len()) % 2,
        source=pl.lit(f"{home}/zqzq_photos"),
        face_landmarks=pl.lit("30.125125 50 62 50 46 70 34 88 58 88"),
    ).write_csv(home / "zqzq_images.csv")
    return {
        "study": "small",
        "cluster": {"account": "zqzq_account", "partition": "zqzq_partition"},
        "dataset": {"kind": "manifest", "manifest": f"{home}/zqzq_images.csv", "root": "faces"},
        "embedding": {"vectors": f"{home}/zqzq_vectors.npy", "pack": str(study.pack)},
        "pairs": {"per_setup": 1, "ordinary": 4},
        "probes": {
            "questions": f"{home}/zqzq_questions.csv",
            "question_count": 2,
            "identity": "Is it one person in both?",
        },
        "controls": {"face_only": True},
        "conditions": {
            "turned": {"image": {"custom": f"{home}/zqzq_mine.py:flipped"}, "attributes": False},
            "rated": {"identity": "How alike are they?", "scale": [1, 7]},
        },
        "scoring": {
            "tau_same": 0.5,
            "tau_different": 0.4,
            "group_by": ["odd"],
            "readings": f"{home}/zqzq_read.csv",
            "metrics": [f"{home}/zqzq_mine.py:says_same"],
        },
    }


def write_imported(pairs, home):
    """Gives their entries: a panel, people apart, one alone, and another lab's models."""
    random = np.random.default_rng(0)

    def trials(who, some=pairs, **more):
        keys = pl.Series(random.choice(["same", "different"], some.height))
        return some.select(
            item="pair_id", text=keys, **{k: pl.lit(v) for k, v in (who | more).items()}
        )

    people = (
        trials({"subject": name}, pairs[n:], ip="zqzq_ip")
        for n, name in enumerate(["zqzq_cy", "zqzq_ann", "zqzq_bob"])
    )
    pl.concat(people).write_csv(home / "zqzq_trials.csv")
    apart = (trials({"subject": name}) for name in ("zqzq_dee", "zqzq_eve"))
    pl.concat(apart).write_csv(home / "zqzq_apart.csv")
    trials({}).write_csv(home / "zqzq_fay.csv")
    origin = dict.fromkeys(["prompt", "device", "packages", "served_as"], "zqzq_host.example")
    origin |= {"probe": "identity", "adapter": f"zqzq_lora@{'a1' * 20}", "revision": "b2" * 20}
    checkpoints = {"base": "Qwen/Qwen2.5-VL-7B-Instruct", "own": f"{home}/zqzq_weights"}
    lab = pl.concat(trials({"model": m}, checkpoint=c, **origin) for m, c in checkpoints.items())
    lab = lab.with_columns(question=pl.lit(None, pl.String))
    lab.write_parquet(home / "zqzq_lab.parquet", metadata={"author": "zqzq_author"})
    return [
        {"name": "people", "answers": f"{home}/zqzq_trials.csv", "absent": "not_shown"},
        {"name": "apart", "answers": f"{home}/zqzq_apart.csv", "panel": False},
        {"answers": f"{home}/zqzq_fay.csv"},
        {"name": "lab", "answers": f"{home}/zqzq_lab.parquet"},
    ]


@pytest.fixture(scope="module")
def marked(first_wired_run, tmp_path_factory):
    """The results of a study with much to hide. All else of it is gone."""
    top = tmp_path_factory.mktemp("zqzq_folder")
    study, home = first_wired_run.copy(top / "a study"), top / "home" / LOGIN / "zqzq_files"
    with StubServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", KEY)
        patch.setattr("faceprobe.environments.workers.run", lambda _, call, *__: call())
        server.reply, server.test_reply = served_by_name, lambda r: served_by_name(0, r)
        study.ask_at(server)
        study.config |= write_own_files(study, home)
        study.run_here("pairs")
        asked = {
            "server": {"url": server.url, "name": "zqzq_server", "served_as": "/srv/zqzq_served"},
            "rehearse": False,
        }
        study.config["models"] = [
            asked
            | {"name": "eye", "checkpoint": "zqzq_lab/eye", "engine_args": {"user": "zqzq_user"}},
            asked
            | {"name": f"{LOGIN}-ft", "checkpoint": "zqzq_ft", "series": "tuning", "step": 7}
            | {"sampling": {"seeds": [1, 2]}, "resources": {"partition": "zqzq_queue"}},
            *write_imported(pl.read_parquet(study.results / "pairs.parquet"), home),
        ]
        study.config["conditions"]["rated"]["skip"] = "tuning"
        study.run_here("scores")
        server.shutdown()
    results = Path(shutil.move(study.results, top / "results"))
    shutil.rmtree(study.path)
    shutil.rmtree(top / "home")

    # What only a model on this machine would leave.
    provenance = json.loads((results / "provenance.json").read_text())
    local = {
        "environment": "zqzq_env",
        "adapter": f"{home}/zqzq_lora",
        "chat_template": "zqzq_template",
    }
    provenance["config"]["models"][0] |= local | {"processor": {"cache": "zqzq_cache"}}
    provenance["warnings"].append(f"Cannot read {home}/zqzq_warning.")
    provenance["cautions"].append({"code": "folders", "text": provenance["warnings"][-1]})
    for name in "inside", "diagnosis":
        provenance["empty_tables"].remove(name)
        (results / f"{name}.csv").write_text(",".join(RESULTS[name].columns) + "\n")
    (results / "provenance.json").write_text(json.dumps(provenance))
    with (results / "inside.csv").open("a") as file:
        for stage, layer in ("pixels", ""), ("vision", 3):
            file.write(f"eye,,{stage},{layer},cosine,0.75,0.5,0.875,8,,,delong\n")
    with (results / "diagnosis.csv").open("a") as file:
        file.write("eye,no loss shown,\n")
    return results


@pytest.fixture(scope="module")
def exported(marked):
    export(marked, out := marked.parent / "export", ["base"])
    return out


def all_bytes(folder):
    """By file, with its name, what Parquet compresses, and what a page has in base64."""
    found = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        name, content = path.relative_to(folder).as_posix(), path.read_bytes()
        parts = [name.encode(), content]
        if path.suffix == ".parquet":
            parts += [str(pl.read_parquet(path).to_dicts()).encode()]
            parts += [str(read_metadata(path).metadata).encode()]
        if path.suffix == ".html":
            parts += map(base64.b64decode, re.findall(rb"base64,([A-Za-z0-9+/=]+)", content))
        found[name] = b"\n".join(parts)
    return found


def scored_again(folder, faceprobe, monkeypatch):
    """By the README's command, in a copy."""
    monkeypatch.chdir(shutil.copytree(folder, "elsewhere"))
    [command] = re.findall(r"^faceprobe (.*)$", Path("README.md").read_text(), re.M)
    faceprobe(*shlex.split(command))
    return Path("again")


def test_nothing_that_was_planted_is_in_it(marked, exported):
    before, after = (b"\n".join(all_bytes(each).values()) for each in (marked, exported))
    planted = [
        *(
            "zqzq_account",
            "zqzq_partition",
            "zqzq_queue",
            "zqzq_server",
            "zqzq_served",
            "zqzq_host",
            "zqzq_env",
        ),
        *(
            "zqzq_user",
            "zqzq_lab/",
            "zqzq_lora",
            "zqzq_weights",
            "zqzq_template",
            "zqzq_cache",
            "zqzq_warning",
        ),
        *(
            "zqzq_vectors",
            "zqzq_photos",
            "zqzq_mine",
            "zqzq_unused",
            "zqzq_comment",
            "zqzq_ann",
            "zqzq_dee",
            "zqzq_fay",
        ),
        *(LOGIN, "127.0.0.1", "30.125125", "a1" * 20, str(marked.parent)),
    ]
    assert [each for each in planted if each.encode() not in before] == []
    vector = np.load(marked / "embeddings.npy")[0].tobytes()
    for marker in vector, b"zqzq_", *map(str.encode, planted):
        assert marker not in after


def test_it_has_the_pairs_images_with_the_labels_that_are_scored(marked, exported):
    pairs, manifest = (pl.read_parquet(exported / f"{n}.parquet") for n in ("pairs", "manifest"))
    assert manifest.columns == ["image", "identity", "odd", "big_nose"]
    assert set(manifest["image"]) == {*pairs["image_a"], *pairs["image_b"]}
    assert manifest.height < pl.read_parquet(marked / "manifest.parquet").height


def test_its_own_command_gives_its_scorecard(exported, faceprobe, monkeypatch):
    again = scored_again(exported, faceprobe, monkeypatch)
    for name in "scorecard", "per_pair", "per_question", "per_region", "error_consistency":
        assert pl.read_csv(exported / f"{name}.csv").height
        assert (again / f"{name}.csv").read_bytes() == (exported / f"{name}.csv").read_bytes()


def by_verdicts(folder):
    """Returns the names of the imported responders and of the observers, by what each said."""
    rows = pl.read_csv(folder / "per_pair.csv").filter(pl.col("seed").is_null())
    said = rows.group_by(name=pl.coalesce("observer", "model")).agg("verdict")
    return {tuple(verdicts): name for name, verdicts in said.rows()}


def test_its_tables_are_the_studys_own(marked, exported):
    old_names, new_names = by_verdicts(marked), by_verdicts(exported)
    renamed = RENAMED | {old_names[said]: new_names[said] for said in old_names}
    assert len(renamed) == 11
    written = [
        {name for name in RESULTS if (each / f"{name}.csv").exists()} for each in (marked, exported)
    ]
    assert written[0] == written[1]
    for name in written[0] - {"comparisons"}:
        text = (marked / f"{name}.csv").read_text()
        for old, new in renamed.items():
            text = text.replace(old, new)
        own, public = (pl.read_csv(each) for each in (text.encode(), exported / f"{name}.csv"))
        order = [
            *own.select(pl.col(pl.String)).columns,
            pl.col(pl.Int64),
            pl.col(pl.Float64).round(6),
        ]
        assert_frame_equal(public.sort(order), own.sort(order), rel_tol=1e-12)
    assert "says_same" in pl.read_csv(exported / "metrics.csv")["metric"]
    assert "lab/base" in pl.read_csv(exported / "scorecard.csv")["model"]
    assert pl.read_csv(exported / "settled.csv").height


@pytest.mark.reruns
def test_it_is_the_same_whatever_the_peoples_ids_and_their_order(wired):
    """One who has the list of ids learns nothing. Some people have been handed on as answers."""
    Path("mine.py").write_text(OWN_CODE)
    wired.config |= {"pairs": {"per_setup": 1, "ordinary": 4}, "probes": {"attributes": False}}
    wired.config["scoring"] = {"metrics": ["mine.py:says_same"], "group_by": ["odd"]}
    wired.run_here("pairs")
    ids = pl.read_parquet(wired.results / "pairs.parquet")["pair_id"]
    said = np.random.default_rng(1).choice(["same", "different"], (7, len(ids)))

    def exported_with(letters):
        people = {f"zqzq_{letter}": texts for letter, texts in zip(letters, said, strict=True)}
        names = list(people)
        for file, some in {
            "panel": names[:3],
            "apart": names[3:5],
            names[5]: names[5:6],
            names[6]: names[6:],
        }.items():
            trials = (
                pl.DataFrame({"subject": n, "item": ids, "text": people[n]}) for n in sorted(some)
            )
            pl.concat(trials).write_csv(f"{file}.csv")
        wired.config["models"] = [{"answers": "apart.csv", "panel": False}]
        wired.run_here("answers/apart")
        shutil.copy(wired.results / "answers/apart.parquet", "theirs.parquet")
        files = ["panel.csv", "theirs.parquet", *(f"{name}.csv" for name in sorted(names[5:]))]
        wired.config["models"] = [{"answers": file} for file in files]
        wired.run_here("scores")
        export(wired.results, Path(letters), [])
        return all_bytes(Path(letters))

    first, second = exported_with("abcdefg"), exported_with("gfedcba")
    assert [name for name in first if b"zqzq_" in first[name]] == []
    assert [name for name in first if first[name] != second.get(name)] == []


def test_it_loads_with_the_answers_as_they_were_given(marked, exported):
    results, given = load(exported), pl.read_parquet(marked / "answers" / "eye.parquet")
    assert "  Hmm,\nhard to say." in given["text"]
    assert results.answers.filter(model="eye")["text"].equals(given["text"])
    assert set(results.answers["observer"].drop_nulls()) == {f"observer-{n}" for n in "123"}
    base = results.answers.filter(model="lab/base")["checkpoint", "revision"].row(0)
    assert base == ("Qwen/Qwen2.5-VL-7B-Instruct", "b2" * 20)
    own = results.answers.filter(pl.col("model").str.starts_with("lab/responder-"))
    assert own.height
    assert own["revision"].count() == 0


def test_its_report_and_readme_say_how_it_was_made(exported):
    page, readme = ((exported / name).read_text() for name in ("report.html", "README.md"))
    for words in "Is it one person in both?", "Is the jaw square?", "by our function flipped":
        assert words in page
    assert "no loss shown" in page
    assert "tuning,7" in (exported / "tables" / "series.csv").read_text()
    for left_out in "`says_same`", "`flipped`", "`inside.csv`", "observers' ids":
        assert left_out in readme.partition("What was left out")[2]


def test_no_face_is_shown_and_an_id_is_kept_on_request(wired, faceprobe, monkeypatch):
    monkeypatch.setenv("LOGNAME", "jaw")
    Path("out").mkdir()
    output = faceprobe("export", wired.results, "--out", "out", "--keep", "eye")
    assert "Warning: questions.csv has the word 'jaw'" in output
    page, thumbnail = Path("out/report.html").read_text(), "UklGR"  # WebP's RIFF, in base64.
    assert thumbnail in (wired.results / "report.html").read_text()
    assert thumbnail not in page
    assert "We evaluated eye (eye" in page


def test_the_questions_are_sought_where_the_config_named_them(wired, faceprobe, monkeypatch):
    (wired.results / "questions.csv").unlink()
    monkeypatch.chdir(wired.path.parent)
    asked = (file := wired.path / "questions.csv").read_text()
    for old, new, why in [
        ("square", "round", "are gone or have changed"),
        ("jaw,jaw", "jaw,nose", "does not give its per_region.csv"),
    ]:
        file.write_text(asked.replace(old, new))
        assert why in faceprobe("export", wired.results, "--out", "out", fails=True)
        assert list(Path().iterdir()) == [Path("a study")]


def changed(file, **columns):
    pl.read_parquet(file).with_columns(**columns).write_parquet(file)


def as_of_an_earlier_release(results):
    file = results / "provenance.json"
    provenance = json.loads(file.read_text())
    del provenance["cautions"]
    file.write_text(json.dumps(provenance))


def with_another_threshold(results):
    file = results / "provenance.json"
    file.write_text(file.read_text().replace('"tau_same": 0.8', '"tau_same": 0.0'))


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda r: (r / "UNFINISHED.txt").touch(), "Scoring did not finish"),
        (lambda r: (r / "scorecard.csv").unlink(), "There is no results/scorecard.csv"),
        (lambda r: (r / "answers/eye.parquet").unlink(), "There is no results/answers/eye"),
        (lambda r: changed(r / "answers/eye.parquet", text=pl.lit("No")), "other answers of eye"),
        (lambda r: changed(r / "pairs.parquet", setup=pl.lit("x")), "other pairs than these"),
        (lambda r: changed(r / "pairs.parquet", matched_set=pl.lit("/data/a")), "'/data/a' in"),
        (with_another_threshold, "does not give its"),
        (as_of_an_earlier_release, "An earlier release scored results"),
    ],
)
def test_results_that_do_not_fit_leave_no_export(first_wired_run, faceprobe, spoil, why):
    spoil(shutil.copytree(first_wired_run.results, Path("results")))
    assert why in faceprobe("export", "results", "--out", "out", fails=True)
    assert list(Path().iterdir()) == [Path("results")]


def test_it_writes_over_nothing_and_keeps_no_unknown_id(first_wired_run, faceprobe):
    command = "export", first_wired_run.results, "--out"
    assert "place of this folder" in faceprobe(*command, ".", fails=True)
    assert "Did you mean 'eye'?" in faceprobe(*command, "out", "--keep", "eyes", fails=True)
    Path("out").mkdir()
    Path("out/mine.txt").write_text("mine")
    for out in "out", "out/mine.txt":
        assert "not an empty folder" in faceprobe(*command, out, fails=True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


@pytest.mark.samples
@pytest.mark.parametrize(
    "folder", ["db6f337/results", "e3794a9/results", "e3794a9/results-edits", "50fdfca/results"]
)
def test_an_earlier_releases_results_are_refused(folder, faceprobe):
    old = Path(os.environ["FACEPROBE_RELEASES"], folder)
    message = faceprobe("export", old, "--out", "out", fails=True)
    assert "An earlier release scored" in message
    assert "`snakemake` again" in message
    assert not Path("out").exists()
