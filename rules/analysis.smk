rule score_model:
    input:
        wiring.after("model_scores/{model}"),
    output:
        wiring.stamp("model_scores/{model}"),
    log:
        paths.log("score_model", "{model}", "{key}"),
    benchmark:
        paths.benchmarks / "score_model/{model}/{key}.tsv"
    localrule: True
    params:
        command=wiring.command("score_model", "model_scores/{model}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# It joins the models' scores, and compares them.
rule score:
    input:
        wiring.after("scores"),
    output:
        wiring.stamp("scores"),
    log:
        paths.log("score"),
    benchmark:
        paths.benchmarks / "score.tsv"
    localrule: True
    params:
        command=wiring.command("score", "scores"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# Tables for the models that have finished, with the others named. It has no inputs or outputs to
# lock, so that it can run beside the run that it reports on.
rule partial:
    log:
        paths.log("partial"),
    retries: 0
    localrule: True
    params:
        command=wiring.command("partial", "scores"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
