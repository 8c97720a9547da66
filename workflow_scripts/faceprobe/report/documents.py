"""The report with its figures and methods, and the contact sheet."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.reader import DEFAULT_IMPORTER, Answers, read_answers
from faceprobe.analysis.provenance import pairs_digest
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.files import write_bytes
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.pool import Pool, ordinary_cosines
from faceprobe.pairs.summary import warnings
from faceprobe.probes.questions import read_wording
from faceprobe.report import folder
from faceprobe.report.figures.catalogue import FORMATS, FigureInputs, figures, possible_files
from faceprobe.report.page import explorer
from faceprobe.report.page.pages import page, sections
from faceprobe.report.scored import Scored
from faceprobe.report.tables.catalogue import TABLE_SPECS, all_tables
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.controls import both_layouts
from faceprobe.report.tables.latex import latex_paragraph
from faceprobe.report.tables.pairs import COMPOSITION
from faceprobe.report.tables.paper import with_published
from faceprobe.report.tables.responders import inside_findings
from faceprobe.report.tables.spec import tabulated
from faceprobe.report.text.methods import methods
from faceprobe.report.text.standings import headline
from faceprobe.report.text.validity import (
    check_validity,
    pair_notes,
    shared_notes,
    warnings_by_model,
)
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.reader import Frame, Source
from faceprobe.tables.schemas import RESULTS

EDITED_IN_A_REPORT = 20  # A report shows the edits of so many pairs, and a contact sheet of all.


def write_report(
    pairs: Path,
    answers: Sequence[Source] | Answers,
    scores: Path,
    image_root: Path | None,
    manifest: Path | None,
    embeddings: Path | None,
    study: Study,
    edits: pl.DataFrame = NO_EDITS,
    importer: Importer = DEFAULT_IMPORTER,
) -> None:
    """Writes report.html, the figures and the methods into the folder `scores`.

    The pairs and the answers must be those that were scored. Answers that are already read must
    have their texts.
    """
    pair_table = read_pairs(pairs)
    provenance = folder.current_provenance(scores)
    folder.require_scored_pairs(scores, provenance, pair_table)
    scored = Scored(
        pair_table, {name: folder.read_result(scores, name) for name in RESULTS}, provenance
    )
    if not isinstance(answers, Answers):
        settled = Frame("settled.csv", scored["settled"])
        answers = read_answers(answers, pair_table, settled, True, importer)
    folder.require_scored_answers(scores, provenance, answers)
    validity = check_validity(scored)
    faces = image_root if study.report.faces else None
    with ThreadPoolExecutor(1) as background:  # Drawing keeps only one core busy.
        explorer_data = background.submit(_explorer_data, scored, answers, faces, study, edits)
        sources = FigureInputs(
            scored, answers.readings, faces, _random_cosines(manifest, embeddings)
        )
        drawn = figures(sources, validity.text)
        tables = _tables_for_the_page(scored)
        data = explorer_data.result()
    paragraph = methods(scored, answers)
    methods_files = {
        "methods.txt": f"{paragraph}\n\nNote to the authors: {validity.text}\n",
        "methods.tex": latex_paragraph(paragraph, validity.text),
    }
    html = page(
        "report.html",
        pair_table,
        data | _marks(pair_table, image_root, study),
        study=scored.config.get("study"),
        notes=pair_notes(pair_table)
        + [caution.text for caution in scored.cautions if not caution.models],
        cautions=lambda name: [validity.text, *shared_notes(scored, name)],
        validity=validity,
        warnings_by_model=warnings_by_model(scored),
        scorecard=scored["scorecard"],
        scorecard_table=tables.get("scorecard"),
        scorecard_pairs=scored.pairs_sentence(),
        findings=headline(scored["scorecard"]) + inside_findings(scored),
        layouts=both_layouts(scored),
        sections=sections(scored, tables.values(), drawn),
        paragraph=paragraph,
        methods=methods_files,
        provenance=json.dumps(provenance, indent=2, ensure_ascii=False),
    )
    files: dict[str, bytes | None] = dict.fromkeys(possible_files())
    files |= {name: text.encode() for name, text in methods_files.items()}
    for figure in drawn:
        files |= {f"figures/{figure.file}.{kind}": getattr(figure, kind) for kind in FORMATS}
    folder.write_files(files | {"report.html": html}, scores)


def write_contact_sheet(
    pairs: Path, out: Path, image_root: Path | None, study: Study, edits: pl.DataFrame = NO_EDITS
) -> None:
    """Writes a page with the pair explorer alone, to review before any model is asked."""
    pair_table = read_pairs(pairs)
    shown_pairs, data = explorer.as_many_as_fit(pair_table, explorer.pair_data)
    data |= _thumbnails(shown_pairs, image_root, study, edits, shown_pairs.height)
    html = page(
        "sheet.html",
        pair_table,
        data | _marks(pair_table, image_root, study) | {"models": []},
        study=study.study,
        notes=pair_notes(pair_table) + warnings(pair_table),
        cautions=lambda _: pair_notes(pair_table) + warnings(pair_table),
        composition=tabulated(COMPOSITION, Scored.without_answers(pair_table)),
    )
    write_bytes(out, html)


def _explorer_data(
    scored: Scored, answers: Answers, faces: Path | None, study: Study, edits: pl.DataFrame
) -> dict[str, Any]:
    """Returns the explorer's data."""
    shown_pairs, data = explorer.with_answers(scored, answers, read_wording(study.probes).questions)
    return data | _thumbnails(shown_pairs, faces, study, edits, EDITED_IN_A_REPORT)


def _tables_for_the_page(scored: Scored) -> dict[str, Table]:
    """Returns the tables for the page, where the paper's have its published figures too."""
    untuned = (origin for origin in scored.provenance["models"] if not origin.get("adapter"))
    checkpoints = {origin["model"]: origin["checkpoint"] for origin in untuned}
    shown = (spec for spec in TABLE_SPECS.values() if spec.section or spec.name == "scorecard")
    return {
        name: with_published(table, checkpoints) if table.number else table
        for name, table in all_tables(scored, shown).items()
    }


def _thumbnails(
    pairs: pl.DataFrame, image_root: Path | None, study: Study, edits: pl.DataFrame, count: int
) -> dict[str, Any]:
    """Returns the explorer's thumbnails: the faces, and the edits of the first `count` pairs."""
    return {
        "faces": explorer.face_data(pairs, image_root if study.report.faces else None),
        "edits": explorer.edit_data(pairs.head(count), edits, study) if edits.height else [],
    }


def _marks(pairs: pl.DataFrame, image_root: Path | None, study: Study) -> dict[str, Any]:
    """Returns the study's exclusions, and the key under which a browser keeps a user's marks.

    All pages of one study on the same images share that key.
    """
    images = str(image_root.resolve()) if image_root else pairs_digest(pairs)
    return {
        "marksKey": f"faceprobe marks {digest([study.study, images])}",
        "exclusions": read_exclusions(study.pairs.exclude).rows,
    }


def _random_cosines(manifest: Path | None, embeddings: Path | None) -> tuple[Floats, Floats] | None:
    """Returns the cosines of random pairs of one person and of two, if the dataset allows."""
    if not (manifest and embeddings):
        return None
    images = read_manifest(manifest, IMAGES)
    if images["identity"].has_nulls():
        return None
    return ordinary_cosines(Pool.of(images, read_vectors(embeddings, images)))
