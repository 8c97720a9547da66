"""Writing the report with its figures, and the contact sheet."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.loading import AS_THEY_ARE, Answers, read_answers
from faceprobe.analysis.provenance import pairs_digest
from faceprobe.config.study import Study
from faceprobe.core.atomic import write_bytes
from faceprobe.core.digests import digest
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.sample import ordinary_cosines
from faceprobe.pairs.summary import warnings
from faceprobe.probes.questions import read_wording
from faceprobe.report import folder
from faceprobe.report.figures.catalogue import FORMATS, Sources, figures, possible_files
from faceprobe.report.page import explorer
from faceprobe.report.page.pages import page, sections
from faceprobe.report.scored import Scored
from faceprobe.report.tables.catalogue import all_tables
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.conditions import both_layouts
from faceprobe.report.tables.inside import inside_findings
from faceprobe.report.tables.latex import latex_paragraph
from faceprobe.report.tables.layout import tabulated
from faceprobe.report.tables.pairs import COMPOSITION
from faceprobe.report.tables.published import with_published
from faceprobe.report.text.methods import methods
from faceprobe.report.text.notes import pair_notes, shared_notes
from faceprobe.report.text.standings import headline
from faceprobe.report.text.trust import trust, warnings_by_model
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.reader import Frame, Source
from faceprobe.tables.schemas import RESULTS

EDITED_IN_A_REPORT = 20  # pairs. The contact sheet shows all.


def write_report(
    pairs: Path,
    answers: Sequence[Source],
    scores: Path,
    image_root: Path | None,
    manifest: Path | None,
    embeddings: Path | None,
    study: Study,
    edits: pl.DataFrame = NO_EDITS,
    importer: Importer = AS_THEY_ARE,
) -> None:
    """Into the folder of scores. The pairs and the answers must be those that were scored."""
    table, provenance = read_pairs(pairs), folder.current_provenance(scores)
    folder.require_scored_pairs(scores, provenance, table)
    scored = Scored(table, {name: folder.read_result(scores, name) for name in RESULTS}, provenance)
    settled = Frame("settled.csv", scored["settled"])
    given = read_answers(answers, table, settled, True, importer)
    folder.require_scored_answers(scores, provenance, given)
    verdict, faces = trust(scored), image_root if study.report.faces else None
    with ThreadPoolExecutor(1) as beside:  # Drawing keeps only one core busy.
        exploring = beside.submit(_explored, scored, given, faces, study, edits)
        sources = Sources(scored, given.readings, faces, _random_cosines(manifest, embeddings))
        drawn, tables = figures(sources, verdict.text), _tables(scored)
        data = exploring.result()
    paragraph = methods(scored, given)
    of_the_methods = {
        "methods.txt": f"{paragraph}\n\nNote to the authors: {verdict.text}\n",
        "methods.tex": latex_paragraph(paragraph, verdict.text),
    }
    html = page(
        "report.html",
        table,
        data | _marks(table, image_root, study),
        study=scored.config.get("study"),
        notes=pair_notes(table) + [each.text for each in scored.cautions if not each.models],
        cautions=lambda name: [verdict.text, *shared_notes(scored, name)],
        trust=verdict,
        warnings_by_model=warnings_by_model(scored),
        scorecard=scored["scorecard"],
        scorecard_table=tables.get("scorecard"),
        scorecard_pairs=scored.on(),
        findings=headline(scored["scorecard"]) + inside_findings(scored),
        layouts=both_layouts(scored),
        sections=sections(scored, tables.values(), drawn),
        paragraph=paragraph,
        methods=of_the_methods,
        provenance=json.dumps(provenance, indent=2, ensure_ascii=False),
    )
    files: dict[str, bytes | None] = dict.fromkeys(possible_files())
    files |= {name: text.encode() for name, text in of_the_methods.items()}
    for figure in drawn:
        files |= {f"figures/{figure.file}.{kind}": getattr(figure, kind) for kind in FORMATS}
    folder.write_files(files | {"report.html": html}, scores)


def write_contact_sheet(
    pairs: Path, out: Path, image_root: Path | None, study: Study, edits: pl.DataFrame = NO_EDITS
) -> None:
    """The report's pair explorer alone, to review before any model is asked."""
    table = read_pairs(pairs)
    some, data = explorer.as_many_as_fit(table, explorer.pair_data)
    data |= _pictures(some, image_root, study, edits, some.height)
    html = page(
        "sheet.html",
        table,
        data | _marks(table, image_root, study) | {"models": []},
        study=study.study,
        notes=pair_notes(table) + warnings(table),
        cautions=lambda _: pair_notes(table) + warnings(table),
        composition=tabulated(COMPOSITION, Scored.without_answers(table)),
    )
    write_bytes(out, html)


def _explored(
    scored: Scored, given: Answers, faces: Path | None, study: Study, edits: pl.DataFrame
) -> dict[str, Any]:
    """Returns the explorer's data."""
    some, data = explorer.with_answers(scored, given, read_wording(study.probes).questions)
    return data | _pictures(some, faces, study, edits, EDITED_IN_A_REPORT)


def _tables(scored: Scored) -> dict[str, Table]:
    """Returns the tables for the page, where the paper's have its published figures too."""
    untuned = (each for each in scored.provenance["models"] if not each.get("adapter"))
    checkpoints = {each["model"]: each["checkpoint"] for each in untuned}
    return {
        name: with_published(table, checkpoints) if table.number else table
        for name, table in all_tables(scored).items()
    }


def _pictures(
    pairs: pl.DataFrame, image_root: Path | None, study: Study, edits: pl.DataFrame, count: int
) -> dict[str, Any]:
    """With the edits of the first `count` pairs."""
    return {
        "faces": explorer.face_data(pairs, image_root if study.report.faces else None),
        "edits": explorer.edit_data(pairs.head(count), edits, study) if edits.height else [],
    }


def _marks(pairs: pl.DataFrame, image_root: Path | None, study: Study) -> dict[str, Any]:
    """A browser keeps the marks under a key that all pages of one study on these images share."""
    images = str(image_root.resolve()) if image_root else pairs_digest(pairs)
    return {
        "marksKey": f"faceprobe marks {digest([study.study, images])}",
        "exclusions": read_exclusions(study.pairs.exclude).rows,
    }


def _random_cosines(manifest: Path | None, embeddings: Path | None) -> tuple[Floats, Floats] | None:
    if not (manifest and embeddings):
        return None
    images = read_manifest(manifest, IMAGES)
    if images["identity"].has_nulls():
        return None
    return ordinary_cosines(Pool.of(images, read_vectors(embeddings, images)))
