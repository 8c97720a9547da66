from faceprobe.base.schemas import RESULTS

SCORE_FILES = [*(f"{name}.csv" for name in RESULTS), "provenance.json"]


def answers_options(wildcards, input):
    return [f"--answers={path}" for path in input.answers]


rule score:
    input:
        pairs=rules.pairs.output.table,
        manifest=rules.gather_vectors.output.manifest,
        answers=[plan.answers(model) for model in plan.models],
    output:
        [plan.results / name for name in SCORE_FILES],
        directory(plan.results / "tables"),
    log:
        plan.logs / "score.log",
    localrule: True
    params:
        digest=plan.scores_digest,
        answers=answers_options,
        out=plan.results,
    shell:
        "{FACEPROBE} score --pairs {input.pairs:q} {params.answers:q} --out {params.out:q}"
        " --manifest {input.manifest:q} {CONFIGFILE} 2>&1 >/dev/null | tee {log:q}"


def finished_answers(wildcards):
    if not (models := plan.finished_models()):
        raise WorkflowError("No model has finished yet. `faceprobe status` shows how far each is.")
    return [plan.answers(model) for model in models]


# Tables for the models that have finished, with the others named. It asks no model.
use rule score as partial with:
    input:
        pairs=rules.pairs.output.table,
        manifest=rules.gather_vectors.output.manifest,
        answers=finished_answers,
    output:
        [plan.results / "partial" / name for name in SCORE_FILES],
        directory(plan.results / "partial/tables"),
    log:
        plan.logs / "partial.log",
    params:
        digest=plan.scores_digest,
        answers=answers_options,
        out=plan.results / "partial",
