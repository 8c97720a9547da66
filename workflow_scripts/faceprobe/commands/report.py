"""`faceprobe report`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base.atomic import write_bytes
from faceprobe.base.config import Scoring
from faceprobe.base.errors import UserError
from faceprobe.base.manifests import IMAGES, read_manifest
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.schemas import RESULTS, Schema
from faceprobe.base.tables import read_table
from faceprobe.base.vectors import Floats, read_vectors
from faceprobe.commands.answer_files import read_texts
from faceprobe.commands.contact_sheet import ImageRoot, pair_data
from faceprobe.commands.options import AnswerFiles, Configfiles, Pairs, study_from
from faceprobe.pairs.ordinary import ordinary_cosines
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.summary import composition
from faceprobe.probes.wording import Wording
from faceprobe.report import explorer
from faceprobe.report.evidence_tables import evidence_tables
from faceprobe.report.figures import figures
from faceprobe.report.findings import cautions, findings
from faceprobe.report.methods import methods
from faceprobe.report.pages import page, sections
from faceprobe.report.pair_tables import pair_tables
from faceprobe.report.provenance import pair_notes


def report(
    pairs: Pairs,
    answers: AnswerFiles,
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
    texts = Wording.read(study.probes).questions
    said, images = read_texts(answers), explorer.image_names(table)
    for (model,) in per_pair.keys() - {(name,) for name in said}:
        raise UserError(f"{scores} holds scores of {model}, but no --answers file has its answers.")
    data = pair_data(table, image_root, study) | {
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
    print(f"Wrote {scores / 'report.html'}.")


def _ordinary(manifest: Path | None, embeddings: Path | None) -> tuple[Floats, Floats] | None:
    if not (manifest and embeddings):
        return None
    images = read_manifest(manifest, IMAGES)
    if images["identity"].has_nulls():
        return None
    return ordinary_cosines(Pool.of(images, read_vectors(embeddings, images)))
