"""A user's own edits and metrics, and additions to the package, as the docs give them."""

import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from PIL import Image

from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image
from faceprobe.inference.startup import ASKED_AGAIN
from faceprobe.stimuli.table import edited_file
from support.locations import REPOSITORY
from support.stub_server import completion

pytestmark = [pytest.mark.reruns, pytest.mark.usefixtures("workers_in_this_process")]


def examples(page, language):
    text = (REPOSITORY / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def edited(study, condition):
    """The first image of that condition, and its edit."""
    image, file = (
        pl.read_parquet(study.results / "edits.parquet")
        .filter(condition=condition)["image", "file"]
        .row(0)
    )
    plain, changed = Path("faces", image), edited_file(Path("work/stimuli"), file)
    return np.asarray(load_image(plain)), np.asarray(Image.open(changed))


def test_the_manuals_edit_and_metric_reach_the_report_and_follow_their_files(wired, server):
    edit, _, metric, _ = examples("extending.md", "python")
    Path("my_edits.py").write_text(edit)
    Path("my_metrics.py").write_text(metric)
    mirrored, _, metrics = examples("extending.md", "yaml")
    for example in mirrored, metrics:
        wired.config |= yaml.safe_load(example)
    wired.config["conditions"] |= {"squeezed": {"image": {"jpeg": [10, 30], "negative": True}}}
    wired.run_here()

    plain, flipped = edited(wired, "mirrored")
    assert np.array_equal(flipped, plain[:, ::-1])
    rows = pl.read_csv(wired.results / "metrics.csv").filter(setup="All", metric="says_same")
    verdicts = pl.read_csv(wired.results / "per_pair.csv")["verdict"]
    assert rows["value"].item() == (verdicts == "same").mean()
    assert "says_same" in pl.read_csv(wired.results / "conditions.csv")["metric"]
    assert "says_same" in pl.read_csv(wired.results / "tables/custom.csv").columns
    page = (wired.results / "report.html").read_text()
    assert "both images edited by our function flipped" in page
    assert "both images as negatives and compressed as JPEG at quality 10 and 30" in page
    assert "This study&#39;s own metrics" in page

    Path("my_metrics.py").write_text("def says_same(pairs):\n    return pairs['cosine']\n")
    assert wired.stale() == ["model_scores/eye", "scores", "report"]
    Path("my_edits.py").write_text("def flipped(image):\n    return image.rotate(180)\n")
    server.requests.clear()
    wired.run_here(until="answers/eye")
    assert np.array_equal(edited(wired, "mirrored")[1], plain[::-1, ::-1])
    assert len(server.requests) == ASKED_AGAIN + 20


READING_EDITS = {
    "as it is loaded": """
ANGLE = int(open("angle.txt").read())
def turned(image):
    return image.rotate(ANGLE)
""",
    "only for a face of the dataset": """
def turned(image):
    return image.rotate(int(open("angle.txt").read())) if image.size == (92, 112) else image
""",
    "beside a random number": """
import random
def turned(image):
    image.putpixel((45, 55), tuple(random.randrange(256) for _ in "rgb"))
    return image.rotate(int(open("angle.txt").read()))
""",
}


@pytest.mark.parametrize("when", READING_EDITS)
def test_an_edit_follows_a_file_that_it_reads(wired, when):
    Path("mine.py").write_text(READING_EDITS[when])
    wired.config["conditions"] = {"mine": {"image": {"custom": "mine.py:turned"}}}
    for angle, step in (0, 1), (180, -1):
        Path("angle.txt").write_text(str(angle))
        wired.run_here(until="edits")
        plain, turned = edited(wired, "mine")
        assert np.array_equal(turned[:40], plain[::step, ::step][:40])
        assert "edits" not in wired.stale()


@pytest.mark.parametrize("draw", ["np.random.random()", "np.random.default_rng().random()"])
def test_a_random_edit_is_made_once_for_each_image(wired, draw):
    Path("mine.py").write_text(
        f"import numpy as np\ndef turned(image): return image.rotate(360 * {draw})"
    )
    wired.config["conditions"] = {"mine": {"image": {"custom": "mine.py:turned"}}}
    wired.run_here(until="edits")
    before = pl.read_parquet(wired.results / "edits.parquet")
    for photo in Path("faces").glob("*/*"):
        if photo.relative_to("faces").as_posix() not in before["image"]:
            photo.write_bytes(photo.read_bytes() + b" ")
    assert "edits" in wired.run_here(until="edits")
    assert pl.read_parquet(wired.results / "edits.parquet").equals(before)


def test_a_metric_follows_a_module_that_it_imports(wired, monkeypatch):
    """It knows only the study's own pairs, so that no made-up sample would show the change."""
    monkeypatch.syspath_prepend(wired.path)
    Path("mine.py").write_text(
        "from my_notes import HARD\ndef hard(pairs): return pairs['pair_id'].is_in(HARD)"
    )
    wired.config["scoring"] = {"metrics": ["mine.py:hard"]}
    ids = pl.read_parquet(wired.results / "pairs.parquet")["pair_id"].to_list()
    for count in 1, 3:
        Path("my_notes.py").write_text(f"HARD = {ids[:count]}")
        monkeypatch.delitem(sys.modules, "my_notes", raising=False)  # As in a new process.
        wired.run_here(until="scores")
        rows = pl.read_csv(wired.results / "metrics.csv").filter(setup="All", metric="hard")
        assert rows["value"].item() == count / 4
        assert wired.stale() == ["report"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def flip(image): pass", r"mine\.py has no function 'flipped'\. Did you mean 'flip'"),
        ("import no_such_package", r"mine\.py cannot be loaded, on line 1: ModuleNotFoundError"),
        ("def flipped(image:", r"mine\.py cannot be loaded: SyntaxError"),
        ("def flipped(image):\n  1 / 0", r"^mine\.py failed in flipped, on line 2: ZeroDivision"),
        ("import sys\nsys.exit()", r"mine\.py cannot be loaded, on line 2: it called sys\.exit"),
        ("def flipped(image): exit(0)", r"failed in flipped, on line 1: it called sys\.exit\(0\)"),
        ("def flipped(image): image.rotate(9)", "must return a PIL image, and gave None"),
    ],
)
def test_a_mistake_in_a_users_edit_is_named_before_any_model_is_asked(wired, server, code, message):
    Path("mine.py").write_text(code)
    wired.config["conditions"] = {"mine": {"image": {"custom": "mine.py:flipped"}}}
    with pytest.raises(UserError, match=message):
        wired.run_here()
    assert not server.requests


def test_the_manuals_thatcher_illusion_turns_the_eyes_and_the_mouth_alone(wired):
    Path("my_edits.py").write_text(examples("extending.md", "python")[1])
    wired.config |= yaml.safe_load(examples("extending.md", "yaml")[1])
    wired.config["embedding"] |= {"pack": str(wired.pack)}
    wired.run_here(until="edits")
    plain, upright = edited(wired, "thatcher")
    _, inverted = edited(wired, "thatcher_inverted")
    changed = (plain != upright).any(2)
    assert changed[40:95].mean() > 0.1
    assert not changed[:30].any()
    changed_too = (plain != inverted[::-1, ::-1]).any(2)
    assert (changed & changed_too).sum() > 2 / 3 * (changed | changed_too).sum()
    assert wired.stale()[0].startswith("answers")


def test_a_control_a_metric_an_edit_and_a_step_are_added_to_the_package_as_the_docs_say(
    wired, server
):
    control, metric, field, function, step = examples("architecture.md", "python")

    def rewrite(module, change):
        path = wired.path / "workflow_scripts/faceprobe" / module
        path.write_text(change(path.read_text()))

    listed = control.removesuffix("]\n")
    rewrite("probes/catalogue.py", lambda text: text.replace("CONTROLS = [\n", listed))
    rewrite("analysis/metrics/paper.py", lambda text: f"{text}\n\n{metric}")
    field = field.partition("\n")[2]
    rewrite("config/edits.py", lambda text: text.replace("    apply_to:", f"{field}    apply_to:"))
    rewrite("stimuli/edits.py", lambda text: f"{text}\n\n{function}")

    step_function, _, record = step.partition("STEPS = [\n    # The others.\n")
    rewrite(
        "workflow/steps/results.py",
        lambda text: (
            text.replace("STEPS = [\n", f"{step_function}STEPS = [\n").removesuffix("]\n") + record
        ),
    )
    with Path("rules/report.smk").open("a") as rules:
        rules.write("\n\n" + examples("architecture.md", "snakemake")[0])

    def reply(_, request):
        """Plainly asked, it says "same". Asked about strangers, it says the opposite in words."""
        strangers = "strangers" in request["messages"][0]["content"][-1]["text"]
        return completion("These are different people." if strangers else "Yes.")

    server.reply = reply
    wired.config |= {"models": [wired.served("ear")], "controls": {"strangers": True}}
    wired.config["conditions"] = {"dark": {"image": {"darken": [20, 40]}, "attributes": False}}
    wired.snakemake()

    metrics = pl.read_csv(wired.results / "metrics.csv")
    values = {(s, m): value for s, m, value in metrics["setup", "metric", "value"].rows()}
    assert [values[setup, "strangers_accuracy"] for setup in ("SameSim", "DiffSim")] == [0, 1]
    assert (values["All", "strangers_consistency"], values["All", "same_rate"]) == (0, 1)
    assert pl.read_csv(wired.results / "people.csv")["count"].sum() == 4
    tables = wired.results / "tables"
    assert pl.read_csv(tables / "controls_setups.csv")["Strangers (%)"].item() == 0
    assert pl.read_csv(tables / "further.csv")["Says same (%)"].item() == 100
    plain, dark = edited(wired, "dark:40")
    assert np.array_equal(dark, (plain.astype(int) - 40).clip(0))
    html = (wired.results / "report.html").read_text()
    assert "Strangers (%)" in html
    assert "Says same (%)" in html
    assert "we gave each model the question whether they are strangers." in html
    assert "both images darkened by 20 and 40 levels" in html
