from faceprobe.workflow.paths import score_files


rule score:
    input:
        if_stale(paths.scores, files_of(*paths.scores.after)),
    output:
        outputs(paths.scores),
    log:
        paths.logs / "score.log",
    benchmark:
        paths.benchmarks / "score.tsv"
    localrule: True
    shell:
        "{STEP} score 2>&1 | tee {log:q}"


def finished_models(wildcards):
    if not (models := plan.finished_models()):
        raise WorkflowError("No model has finished yet. `faceprobe status` shows how far each is.")
    return models


# Tables for the models that have finished, with the others named. It asks no model, and takes no
# inputs, so that it can run beside the run that it reports on.
rule partial:
    output:
        [kept(path) for path in score_files(paths.results / "partial")],
    log:
        paths.logs / "partial.log",
    localrule: True
    params:
        models=finished_models,
    shell:
        "{STEP} partial {params.models} 2>&1 | tee {log:q}"
