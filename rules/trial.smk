from faceprobe.stages.trial import shortened


# Each model's self-test and one pair, in a short job. It waits for no embedding.
rule try_model:
    input:
        if_stale(paths.trial, lambda model: [launch.manifest, *fetched(model)]),
    output:
        files_of(paths.trial("{model}")),
    log:
        paths.log("trial", "{model}"),
    benchmark:
        paths.benchmarks / "trial/{model}.tsv"
    threads: lambda wildcards: MODELS[wildcards.model].resources.cpus
    resources:
        **job_resources("try_model", lambda wildcards: shortened(MODELS[wildcards.model])),
    shell:
        "{OFFLINE} {STEP} try_model {wildcards.model} 2>&1 | tee {log:q}"


use rule try_model as try_server with:
    wildcard_constraints:
        model=SERVED,
    localrule: True
    threads: 1


ruleorder: try_server > try_model


rule trial:
    input:
        expand(rules.try_model.output, model=MODELS),
    localrule: True
    shell:
        "{STEP} trial_summary"
