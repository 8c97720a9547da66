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
from faceprobe.report.figures.examples import examples
from faceprobe.report.figures.style import STYLE, add_title
from faceprobe.report.scored import PAIR_WORDS, PairScope, Scored
from faceprobe.report.tables.latex import latex_figure
from faceprobe.report.tables.responders import inside_pairs

FORMATS = "pdf", "png", "tex"


@dataclass(frozen=True)
class FigureInputs:
    scored: Scored
    readings: Mapping[str, pl.DataFrame]  # Each model's plain answers.
    image_root: Path | None  # It is None where no face may be shown.
    random_cosines: tuple[Floats, Floats] | None  # The dataset's, for one person and for two.


@dataclass(frozen=True)
class Plot:
    name: str
    section: str  # Its place in page/templates/sections.yaml.
    pairs: PairScope
    draw: Callable[[FigureInputs], Figure | None]  # It gives None if there is nothing to draw.
    caption: str
    file: str = "{name}_{pairs}"
    about_pairs: Callable[[Scored], str] | None = None  # For pairs that need a longer sentence.
    names_conditions: bool = False  # If so, its caption says what each name stands for.


@dataclass(frozen=True)
class RenderedFigure:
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
        PairScope.SCORECARD,
        lambda inputs: curves.depth(inputs.scored),
        "How well one person can be told from two at each layer of a model, as an AUC. It is read "
        "by the cosine of the images' features, and by a trained readout at the answer's position. "
        "The last point is the model's own verdict, with its interval.",
        about_pairs=inside_pairs,
    ),
    Plot(
        "det",
        "benchmark",
        PairScope.SETUPS,
        lambda inputs: curves.det(inputs.scored),
        "Misses against false accepts as the threshold moves. Lower is better.",
        file="{name}",
    ),
    Plot(
        "roc",
        "blind",
        PairScope.MAIN,
        lambda inputs: curves.roc(inputs.scored),
        'Sight and bias. A curve is "same" said of one person (H) against "same" said of two (FA), '
        "as the threshold on a model's odds moves. A blind model follows the diagonal. The marker "
        "is the model's own verdicts, which a bias moves toward a corner.",
    ),
    Plot(
        "examples",
        "coherent",
        PairScope.SCORECARD,
        lambda inputs: examples(inputs.scored, inputs.readings, inputs.image_root),
        "Verdicts beside some of the answers about each face alone. These pairs are extreme, and "
        "not typical. The pair of one person has the most answers alike, and the pair of two the "
        "fewest, among the wrong verdicts if there are any.",
        about_pairs=lambda scored: f"On two of {scored.pairs_phrase()}.",
    ),
    Plot(
        "agreement_by_verdict",
        "coherent",
        PairScope.SETUPS,
        lambda inputs: distributions.agreement(inputs.scored),
        "The share of attribute questions that are answered alike for both faces, where the "
        'verdict is "same" (above each axis) and "different" (below). A dashed line is that '
        "verdict's threshold for coherence, and the hollow bars beyond it are incoherent.",
    ),
    Plot(
        "psychometric",
        "hard",
        PairScope.EVERY,
        lambda inputs: curves.psychometric(inputs.scored),
        'The share of "same" verdicts in each tenth of the pairs, by how alike the embedder finds '
        "the two faces, with a logistic curve where one could be fitted.",
    ),
    Plot(
        "calibration_curves",
        "confident",
        PairScope.SCORECARD,
        lambda inputs: curves.calibration(inputs.scored),
        "How often a verdict is right, by the confidence that came with it, with 95% intervals. A "
        "well-calibrated responder follows the diagonal.",
    ),
    Plot(
        "training_curves",
        "training",
        PairScope.MAIN,
        lambda inputs: curves.series(inputs.scored),
        "Each series of checkpoints over its steps, with 95% intervals.",
    ),
    Plot(
        "question_aucs",
        "attributes",
        PairScope.SCORECARD,
        lambda inputs: distributions.questions(inputs.scored),
        "How well agreement on a single question tells one person from two. An AUC of 0.5 is "
        "chance.",
    ),
    Plot(
        "condition_changes",
        "conditions",
        PairScope.MAIN,
        lambda inputs: conditions.changes(inputs.scored),
        "The change from the plain answers under each condition, with 95% intervals.",
        names_conditions=True,
    ),
    Plot(
        "edit_levels",
        "conditions",
        PairScope.MAIN,
        lambda inputs: conditions.sweeps(inputs.scored),
        "Each edit at each of its levels, with 95% intervals. The grey line is chance.",
        names_conditions=True,
    ),
    Plot(
        "cosines",
        "stimuli",
        PairScope.EVERY,
        lambda inputs: distributions.cosines(inputs.scored.pairs, inputs.random_cosines),
        "How alike the embedder finds the two faces of each pair, by setup. Above them are random "
        "pairs from the whole dataset.",
    ),
]


def figures(inputs: FigureInputs, validity: str) -> list[RenderedFigure]:
    """Draws each figure that has anything to show. Its files record the text `validity`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        rendered = []
        for plot in PLOTS:
            if figure := plot.draw(inputs):
                rendered.append(_render(plot, figure, inputs.scored, validity))
        return rendered


def possible_files() -> Iterator[str]:
    """Yields the name of every file that a figure of any study could have."""
    for plot in PLOTS:
        for word in PAIR_WORDS:
            stem = plot.file.format(name=plot.name, pairs=word)
            yield from (f"figures/{stem}.{extension}" for extension in FORMATS)


def _render(plot: Plot, figure: Figure, scored: Scored, validity: str) -> RenderedFigure:
    """Gives a figure its title and caption, and renders it as PDF, PNG and LaTeX."""
    pairs = plot.about_pairs(scored) if plot.about_pairs else scored.pairs_sentence(plot.pairs)
    add_title(figure, pairs.removesuffix("."))
    caption = plot.caption
    if plot.names_conditions:
        caption = " ".join([caption, *scored.described_conditions(scored.conditions)])
    file = plot.file.format(name=plot.name, pairs=scored.pairs_file_word(plot.pairs))
    tex = latex_figure(file, f"{caption} {pairs}", figure.get_figheight(), validity)
    return RenderedFigure(
        plot, file, caption, pairs, *_saved(figure, f"{pairs} {validity}"), tex.encode()
    )


def _saved(figure: Figure, about: str) -> tuple[bytes, bytes]:
    """Returns a figure as PDF and as PNG. It is laid out once, and not anew for each file."""
    pdf, png = io.BytesIO(), io.BytesIO()
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=300, metadata={"Description": about})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Subject": about})
    return pdf.getvalue(), png.getvalue()
