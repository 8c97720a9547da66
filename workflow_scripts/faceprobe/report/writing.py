"""Writing the report with its figures, and the contact sheet."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers import read_answers
from faceprobe.config.study import Scoring, Study
from faceprobe.core.atomic import write_bytes
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.ordinary import ordinary_cosines
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.summary import warnings
from faceprobe.probes.questions import read_wording
from faceprobe.report import explorer, folder
from faceprobe.report.condition_tables import condition_tables
from faceprobe.report.evidence_tables import evidence_tables
from faceprobe.report.figures import figures
from faceprobe.report.findings import cautions, findings
from faceprobe.report.methods import methods
from faceprobe.report.notes import pair_notes
from faceprobe.report.pages import page, sections
from faceprobe.report.pair_tables import composition_table, pair_tables
from faceprobe.report.scorecard_tables import scorecard_table
from faceprobe.report.transplant_tables import transplant_table
from faceprobe.report.verification_tables import verification_tables
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.reader import Frame
from faceprobe.tables.schemas import CHECKS, RESULTS

EDITED_IN_A_REPORT = 20  # pairs. The contact sheet shows all.


def write_report(
    pairs: Path,
    answers: Sequence[Path],
    scores: Path,
    image_root: Path | None,
    manifest: Path | None,
    embeddings: Path | None,
    study: Study,
    edits: pl.DataFrame = NO_EDITS,
) -> Path:
    """Into the folder of scores. The pairs and the answers must be those that were scored."""
    table, provenance = read_pairs(pairs), folder.read_provenance(scores)
    folder.require_scored_pairs(scores, provenance, table)
    results = {name: folder.read_result(scores, name) for name in RESULTS}
    given = read_answers(answers, table, Frame("settled.csv", results["settled"]), texts=True)
    folder.require_scored_answers(scores, provenance, given)
    per_pair = results["per_pair"].partition_by("model", as_dict=True)
    said = {model: given.readings[model] for (model,) in per_pair}
    asked = results["per_question"]["question"].unique(maintain_order=True).to_list()
    texts, images = read_wording(study.probes).questions, explorer.image_names(table)
    data = _pair_data(table, image_root, study, edits, EDITED_IN_A_REPORT) | {
        "questions": [texts.get(id_, id_) for id_ in asked],
        "models": [
            explorer.model_data(part, said[m], images, asked)
            | {"conditions": explorer.condition_data(table, given.conditioned, m)}
            for (m,), part in per_pair.items()
        ],
    }
    config = provenance["config"]
    scoring = Scoring.model_validate(config["scoring"])
    drawn = figures(results, table, _ordinary(manifest, embeddings), scoring)
    checkpoints = {each["model"]: each["checkpoint"] for each in provenance["models"]}
    name = f" Study: {config['study']}" if "study" in config else ""
    evidence = evidence_tables(results) + condition_tables(results["conditions"])
    evidence += verification_tables(results)
    evidence.append(transplant_table(results["transplants"]))
    html = page(
        data,
        title=f"Do VLMs reason about faces?{name}",
        notes=pair_notes(table),
        warnings=[*provenance["warnings"], *cautions(results, table)],
        scorecard=scorecard_table(results["scorecard"]),
        findings=findings(results["scorecard"]),
        sections=sections(evidence, pair_tables(results, table), checkpoints),
        figures=list(filter(None, drawn.values())),
        methods=methods(table, said, provenance, results["conditions"]),
        provenance=json.dumps(provenance, indent=2, ensure_ascii=False),
    )
    files: dict[str, bytes | None] = {}
    for stem, figure in drawn.items():
        files[f"figures/{stem}.png"] = figure.png if figure else None
        files[f"figures/{stem}.pdf"] = figure.pdf if figure else None
    folder.write_files(files | {"report.html": html}, scores)
    return scores / "report.html"


def write_contact_sheet(
    pairs: Path, out: Path, image_root: Path | None, study: Study, edits: pl.DataFrame = NO_EDITS
) -> None:
    """The report's pair explorer alone, to review before any model is asked."""
    table = read_pairs(pairs)
    html = page(
        _pair_data(table, image_root, study, edits, table.height) | {"models": []},
        title=f"The pairs of the study {study.study}",
        notes=pair_notes(table),
        warnings=warnings(table),
        findings={},
        sections=sections([], [composition_table(table)], {}),
        figures=[],
    )
    write_bytes(out, html)


def _pair_data(
    pairs: pl.DataFrame, image_root: Path | None, study: Study, edits: pl.DataFrame, count: int
) -> dict[str, Any]:
    """With the edits of the first `count` pairs."""
    faces = image_root if study.report.faces else None
    excluded = read_exclusions(study.pairs.exclude).rows
    edited = explorer.edit_data(pairs.head(count), edits, study) if edits.height else []
    others = {"exclusions": excluded, "checks": CHECKS, "edits": edited}
    return explorer.pair_data(pairs, faces) | others


def _ordinary(manifest: Path | None, embeddings: Path | None) -> tuple[Floats, Floats] | None:
    if not (manifest and embeddings):
        return None
    images = read_manifest(manifest, IMAGES)
    if images["identity"].has_nulls():
        return None
    return ordinary_cosines(Pool.of(images, read_vectors(embeddings, images)))
