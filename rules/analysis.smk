rule score_model:
    """Computes the tables of one model, for `score` to join."""
    input:
        vectors=wiring.stamps("vectors"),
        pairs=wiring.stamps("pairs"),
        cosines=wiring.stamps("cosines") if study.transplants else [],
        answers=wiring.stamps("answers/{model}"),
        inside=wiring.stamps("inside/{model}"),
    output:
        stamp=wiring.stamp("model_scores/{model}"),
    log:
        paths.log("score_model", "{model}", "{key}"),
    benchmark:
        paths.benchmarks / "score_model/{model}/{key}.tsv"
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} score_model model_scores/{wildcards.model:q} 2>&1 | tee {log:q}"


rule score:
    """Joins and compares the models, and writes scorecard.csv, metrics.csv, tables/ and the rest."""
    input:
        checks=wiring.stamps("checks"),
        edits=wiring.stamps("edits"),
        cosines=wiring.stamps("cosines"),
        model_scores=wiring.stamps(*(f"model_scores/{model}" for model in paths.models)),
    output:
        stamp=wiring.stamp("scores"),
    log:
        paths.log("score"),
    benchmark:
        paths.benchmarks / "score.tsv"
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} score scores 2>&1 | tee {log:q}"


rule partial:
    """Writes partial/ from the models that have finished. It can run beside the main run."""
    log:
        paths.log("partial"),
    retries: 0
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} partial scores 2>&1 | tee {log:q}"
