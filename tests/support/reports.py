"""A report of simulated models on real faces, and the ways to work a page in a browser."""

import re
import subprocess

import numpy as np
import polars as pl

from faceprobe.cli.stages import pairs as select
from faceprobe.cli.stages import report, score
from faceprobe.datasets.manifests import read_folders
from faceprobe.report.documents import write_contact_sheet
from faceprobe.workflow.studies import load_study
from support.responders import World, responders

HOSTILE = '</script><img src=x onerror="document.title=1">'
ODD = r"a_b 100% & $\x$ <i>"
NAMES = {"parallel": "Qwen2.5-VL-7B", "coin": ODD}


def contact_sheet(pairs, out, image_root, configfiles):
    write_contact_sheet(pairs, out, image_root, load_study(configfiles))


class Made:
    """The simulated responders' answers, moved onto pairs chosen among the ORL faces."""

    def __init__(self, folder, orl):
        self.folder, self.out, self.orl = folder, folder / "out", orl
        manifest, _ = read_folders(orl)
        manifest.write_csv(folder / "m.csv")
        random = np.random.default_rng(0)
        person = manifest["identity"].rank("dense").to_numpy()
        vectors = random.normal(size=(41, 64))[person] + random.normal(size=(len(person), 64))
        vectors[::50] = vectors[25::50]  # A few misfiled images, to be flagged.
        np.save(folder / "e.npy", vectors)
        # The simulated responders know nothing of these vectors, so their scorecard can stand.
        self.pairs = self.select("p.csv").with_columns(by_cosine=False)
        self.pairs.write_csv(folder / "p.csv")

        world = World(per_setup=20)
        moved = {
            old: new
            for column in ("pair_id", "image_a", "image_b")
            for old, new in zip(world.pairs[column], self.pairs[column], strict=True)
        }
        hostile = pl.col("item").is_in(["p0", "a0"]) & pl.col("model").eq("coin")
        responders(world).with_columns(
            pl.col("item").replace(moved),
            pl.col("model").replace(NAMES),
            text=pl.when(hostile).then(pl.lit(HOSTILE)).otherwise("text"),
        ).write_parquet(folder / "a.parquet")
        self.inputs = folder / "p.csv", [folder / "a.parquet"], self.out
        score(*self.inputs)
        report(*self.inputs, orl, folder / "m.csv", folder / "e.npy")
        self.html = (self.out / "report.html").read_text()

    def select(self, name, **options):
        files = (self.folder / each for each in (name, "m.csv", "e.npy"))
        select(*files, per_setup=20, strategy="extremes", **options)
        return pl.read_csv(self.folder / name)


def shown(page):
    """The ids of all the pairs that the filters let through."""
    while page.locator("#more").is_visible():
        page.click("#more")
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.pair)")


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def compile_latex(files, folder, options=""):
    """Returns what pdflatex found too wide or too tall."""
    body = "".join(f"\\input{{{file}}}\\clearpage\n" for file in files)
    start = (
        rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
    )
    (folder / "all.tex").write_text(f"{start}\n{body}\\end{{document}}\n")
    command = "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    return re.findall(r"Overfull.*|Float too large.*", result.stdout)


def text_of(pdf, *options):
    return subprocess.check_output(["pdftotext", *options, pdf, "-"], text=True)


def unfold(page):
    """As a reader would, from the top."""
    while (shut := page.locator("main details:not([open]) > summary:visible")).count():
        shut.first.click()
