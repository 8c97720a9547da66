# Each model's self-test and one pair, in a short job. It waits for no embedding.


rule try_model:
    input:
        manifest=rules.manifest.output[0],
        checkpoint=rules.fetch_model.output[0],
        rehearsed=rules.rehearse.output[0],
        environment=lambda wildcards: ancient(plan.model_environments[wildcards.model].ready),
    output:
        plan.results / "trial/{model}.json",
    log:
        plan.trial_log("{model}"),
    threads: lambda wildcards: plan.models[wildcards.model].resources.cpus
    resources:
        **job_resources("try_model", lambda wildcards: plan.on_trial(wildcards.model)),
    params:
        digest=lambda wildcards: plan.trial_digests[wildcards.model],
    shell:
        "{OFFLINE} {FACEPROBE} step trial {wildcards.model} --manifest {input.manifest:q}"
        " --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"


use rule try_model as try_server with:
    wildcard_constraints:
        model=SERVED,
    localrule: True
    threads: 1


ruleorder: try_server > try_model


rule trial:
    input:
        expand(rules.try_model.output, model=plan.models),
    localrule: True
    shell:
        "{FACEPROBE} step trial-summary {input:q}"
