"""`faceprobe report`, and `faceprobe step contact-sheet`."""

import json
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option

from faceprobe.analysis.readings import read_out
from faceprobe.base.atomic import write_bytes
from faceprobe.base.config import Scoring, Study
from faceprobe.base.errors import UserError
from faceprobe.base.manifests import IMAGES, read_manifest
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.schemas import ANSWERS, CHECKS, EXCLUSIONS, RESULTS, Schema
from faceprobe.base.tables import read_parts, read_table
from faceprobe.base.vectors import Floats, read_vectors
from faceprobe.commands.options import Configfiles, study_from
from faceprobe.pairs.ordinary import ordinary_cosines
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.summary import composition, warnings
from faceprobe.probes.questions import read_questions
from faceprobe.report import explorer
from faceprobe.report.evidence_tables import evidence_tables
from faceprobe.report.figures import figures
from faceprobe.report.findings import cautions, findings
from faceprobe.report.methods import methods
from faceprobe.report.pages import page, sections
from faceprobe.report.pair_tables import composition_table, pair_tables
from faceprobe.report.provenance import pair_notes

ImageRoot = Annotated[
    Path | None, Option(help="The folder of images. Without it, no face is shown.")
]


def report(
    pairs: Annotated[Path, Option(help="The table of pairs.")],
    answers: Annotated[list[Path], Option(help="A table of answers. Repeat it for several.")],
    scores: Annotated[Path, Option(help="The folder that `score` wrote. The report goes there.")],
    image_root: ImageRoot = None,
    manifest: Annotated[Path | None, Option(help="With --embeddings, to draw the cosines.")] = None,
    embeddings: Annotated[Path | None, Option(help="A row for each manifest row.")] = None,
    configfiles: Configfiles = None,
) -> None:
    """Write report.html, which opens offline, and figures/."""
    study, table = study_from(configfiles), read_pairs(pairs)
    provenance = json.loads((scores / "provenance.json").read_bytes())
    results = {
        name: read_table(scores / f"{name}.csv", Schema(name, {}, schema.columns))
        for name, schema in RESULTS.items()
    }
    per_pair = results["per_pair"].partition_by("model", as_dict=True)
    if not all(part["pair_id"].equals(table["pair_id"]) for part in per_pair.values()):
        raise UserError(f"{scores} holds the scores of other pairs than {pairs}. Score them again.")

    asked = results["per_question"]["question"].unique(maintain_order=True).to_list()
    texts = dict(read_questions(study.probes)["id", "question"].rows())
    said, images = _said(answers), explorer.image_names(table)
    for (model,) in per_pair.keys() - {(name,) for name in said}:
        raise UserError(f"{scores} holds scores of {model}, but no --answers file has its answers.")
    data = _pair_data(table, image_root, study) | {
        "questions": [texts.get(id_, id_) for id_ in asked],
        "models": [
            explorer.model_data(part, said[m], images, asked) for (m,), part in per_pair.items()
        ],
    }

    scoring = Scoring.model_validate(provenance["config"]["scoring"])
    drawn = figures(results, table, _ordinary(manifest, embeddings), scoring)
    for figure in drawn:
        write_bytes(scores / "figures" / f"{figure.name}.png", figure.png)
        write_bytes(scores / "figures" / f"{figure.name}.pdf", figure.pdf)
    tables = evidence_tables(results) + pair_tables(results, table, composition(table))
    html = page(
        data,
        title=f"Do VLMs reason about faces?{f' Study: {study.study}' if configfiles else ''}",
        notes=pair_notes(table),
        warnings=[*provenance["warnings"], *cautions(results, table)],
        findings=findings(results["metrics"]),
        sections=sections(tables, {m["model"]: m["checkpoint"] for m in provenance["models"]}),
        figures=drawn,
        methods=methods(table, results["readings"], len(asked), provenance),
        provenance=json.dumps(provenance, indent=2, ensure_ascii=False),
    )
    write_bytes(scores / "report.html", html)


def contact_sheet(
    pairs: Annotated[Path, Option()],
    out: Annotated[Path, Option()],
    image_root: ImageRoot = None,
    configfiles: Configfiles = None,
) -> None:
    """Write a page of the pairs alone, to review before any model is asked."""
    study, table = study_from(configfiles), read_pairs(pairs)
    html = page(
        _pair_data(table, image_root, study) | {"models": []},
        title=f"The pairs of the study {study.study}",
        notes=pair_notes(table),
        warnings=warnings(table),
        findings={},
        sections=sections([composition_table(composition(table))], {}),
        figures=[],
    )
    write_bytes(out, html)


def _pair_data(pairs: pl.DataFrame, image_root: Path | None, study: Study) -> dict[str, Any]:
    path = study.pairs.exclude
    excluded = read_table(path, EXCLUSIONS).select(*EXCLUSIONS.columns).rows() if path else []
    faces = image_root if study.report.faces else None
    return explorer.pair_data(pairs, faces) | {"exclusions": excluded, "checks": CHECKS}


def _said(paths: list[Path]) -> dict[str, pl.DataFrame]:
    """By model, its answers to the paper's probes, with their readings."""
    plain = pl.col("probe").is_in(["identity", "attribute"]) & pl.col("variant").is_null()
    said: dict[str, list[pl.DataFrame]] = {}
    for path in paths:
        for part in read_parts(path, ANSWERS, by="model", skip=["prompt"]):
            rows = part.filter(plain)
            said.setdefault(part["model"][0], []).append(read_out(rows).with_columns(rows["text"]))
    return {model: pl.concat(parts) for model, parts in said.items()}


def _ordinary(manifest: Path | None, embeddings: Path | None) -> tuple[Floats, Floats] | None:
    if not (manifest and embeddings):
        return None
    images = read_manifest(manifest, IMAGES)
    if images["identity"].has_nulls():
        return None
    return ordinary_cosines(Pool.of(images, read_vectors(embeddings, images)))
