"""The report's figures, each with its caption, and their files."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import polars as pl
from matplotlib.figure import Figure

from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures import conditions, curves, distributions
from faceprobe.report.figures.depth import depth
from faceprobe.report.figures.drawing import STYLE, add_title
from faceprobe.report.figures.examples import examples
from faceprobe.report.scored import PAIR_WORDS, Pool, Scored
from faceprobe.report.tables.inside import inside_pairs
from faceprobe.report.tables.latex import latex_figure

FORMATS = "pdf", "png", "tex"


@dataclass(frozen=True)
class Sources:
    scored: Scored
    readings: Mapping[str, pl.DataFrame]  # Each model's plain answers.
    image_root: Path | None  # It is None where no face may be shown.
    random_cosines: tuple[Floats, Floats] | None  # The dataset's, for one person and for two.


@dataclass(frozen=True)
class Plot:
    name: str
    section: str  # Its place in page/templates/sections.yaml.
    pairs: Pool
    draw: Callable[[Sources], Figure | None]  # It gives None if there is nothing to draw.
    caption: str
    file: str = "{name}_{pairs}"
    about_pairs: Callable[[Scored], str] | None = None  # For pairs that need a longer sentence.
    names_conditions: bool = False  # Then its caption says what each name stands for.


@dataclass(frozen=True)
class Drawn:
    plot: Plot
    file: str
    caption: str
    pairs: str  # A sentence on which pairs it is from.
    pdf: bytes
    png: bytes
    tex: bytes


PLOTS = [
    Plot(
        "depth",
        "inside",
        Pool.SCORECARD,
        lambda given: depth(given.scored),
        "How well one person can be told from two at each layer of a model, as an AUC. It is read "
        "by the cosine of the images' features, and by a trained readout at the answer's position. "
        "The last point is the model's own verdict, with its interval.",
        about_pairs=inside_pairs,
    ),
    Plot(
        "det",
        "benchmark",
        Pool.SETUPS,
        lambda given: curves.det(given.scored),
        "Misses against false accepts as the threshold moves. Lower is better.",
        file="{name}",
    ),
    Plot(
        "roc",
        "blind",
        Pool.MAIN,
        lambda given: curves.roc(given.scored),
        'Sight and bias. A curve is "same" said of one person (H) against "same" said of two (FA), '
        "as the threshold on a model's odds moves. A blind model follows the diagonal. The marker "
        "is the model's own verdicts, which a bias moves toward a corner.",
    ),
    Plot(
        "examples",
        "coherent",
        Pool.SCORECARD,
        lambda given: examples(given.scored, given.readings, given.image_root),
        "Verdicts beside some of the answers about each face alone. These pairs are extreme, and "
        "not typical. The pair of one person has the most answers alike, and the pair of two the "
        "fewest, among the wrong verdicts if there are any.",
        about_pairs=lambda scored: f"On two of {scored.which()}.",
    ),
    Plot(
        "agreement_by_verdict",
        "coherent",
        Pool.SETUPS,
        lambda given: distributions.agreement(given.scored),
        "The share of attribute questions that are answered alike for both faces, where the "
        'verdict is "same" (above each axis) and "different" (below). A dashed line is that '
        "verdict's threshold for coherence, and the hollow bars beyond it are incoherent.",
    ),
    Plot(
        "psychometric",
        "hard",
        Pool.EVERY,
        lambda given: curves.psychometric(given.scored),
        'The share of "same" verdicts in each tenth of the pairs, by how alike the embedder finds '
        "the two faces, with a logistic curve where one could be fitted.",
    ),
    Plot(
        "calibration_curves",
        "confident",
        Pool.SCORECARD,
        lambda given: curves.calibration(given.scored),
        "How often a verdict is right, by the confidence that came with it, with 95% intervals. A "
        "well-calibrated responder follows the diagonal.",
    ),
    Plot(
        "training_curves",
        "training",
        Pool.MAIN,
        lambda given: curves.series(given.scored),
        "Each series of checkpoints over its steps, with 95% intervals.",
    ),
    Plot(
        "question_aucs",
        "attributes",
        Pool.SCORECARD,
        lambda given: distributions.questions(given.scored),
        "How well agreement on a single question tells one person from two. An AUC of 0.5 is "
        "chance.",
    ),
    Plot(
        "condition_changes",
        "conditions",
        Pool.MAIN,
        lambda given: conditions.changes(given.scored),
        "The change from the plain answers under each condition, with 95% intervals.",
        names_conditions=True,
    ),
    Plot(
        "edit_levels",
        "conditions",
        Pool.MAIN,
        lambda given: conditions.sweeps(given.scored),
        "Each edit at each of its levels, with 95% intervals. The grey line is chance.",
        names_conditions=True,
    ),
    Plot(
        "cosines",
        "stimuli",
        Pool.EVERY,
        lambda given: distributions.cosines(given.scored.pairs, given.random_cosines),
        "How alike the embedder finds the two faces of each pair, by setup. Above them are random "
        "pairs from the whole dataset.",
    ),
]


def figures(sources: Sources, verdict: str) -> list[Drawn]:
    """Draws those for which there is anything to draw. Their files record the `verdict`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return [
            _drawn(plot, figure, sources.scored, verdict)
            for plot in PLOTS
            if (figure := plot.draw(sources))
        ]


def possible_files() -> Iterator[str]:
    for plot in PLOTS:
        for word in PAIR_WORDS:
            stem = plot.file.format(name=plot.name, pairs=word)
            yield from (f"figures/{stem}.{extension}" for extension in FORMATS)


def _drawn(plot: Plot, figure: Figure, scored: Scored, verdict: str) -> Drawn:
    pairs = plot.about_pairs(scored) if plot.about_pairs else scored.on(plot.pairs)
    add_title(figure, pairs.removesuffix("."))
    caption = plot.caption
    if plot.names_conditions:
        caption = " ".join([caption, *scored.described_conditions(scored.conditions)])
    file = plot.file.format(name=plot.name, pairs=scored.word(plot.pairs))
    tex = latex_figure(file, f"{caption} {pairs}", figure.get_figheight(), verdict)
    return Drawn(plot, file, caption, pairs, *_saved(figure, f"{pairs} {verdict}"), tex.encode())


def _saved(figure: Figure, about: str) -> tuple[bytes, bytes]:
    """Returns it as PDF and as PNG. It is laid out once, and not anew for each file."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        figure.savefig(png := io.BytesIO(), format="png", dpi=300, metadata={"Description": about})
        figure.savefig(
            pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None, "Subject": about}
        )
    return pdf.getvalue(), png.getvalue()
