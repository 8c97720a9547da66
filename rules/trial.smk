from faceprobe.stages.trial import shortened


# Each model's self-test and one pair, in a short job. It waits for no embedding.
rule try_model:
    input:
        wiring.filling("trial/{model}", checkpoints.list_missing),
    output:
        wiring.stamp("trial/{model}"),
    log:
        paths.log("trial", "{model}", "{key}"),
    benchmark:
        paths.benchmarks / "trial/{model}/{key}.tsv"
    wildcard_constraints:
        model=any_of(LOCAL),
    threads: lambda wildcards: study.model(wildcards.model).resources.cpus
    resources:
        **job_resources("try_model", lambda wildcards: shortened(study.model(wildcards.model))),
    params:
        command=wiring.command("try_model", "trial/{model}", offline=True),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


use rule try_model as try_server with:
    wildcard_constraints:
        model=any_of(SERVED),
    localrule: True
    threads: 1


rule trial:
    input:
        wiring.stamps(*(f"trial/{model}" for model in LOCAL + SERVED)),
    log:
        paths.log("trial"),
    localrule: True
    params:
        command=wiring.command("trial_summary", "scores"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
