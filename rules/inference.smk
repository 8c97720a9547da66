import re

SERVED = "|".join(re.escape(model.name) for model in plan.study.models if model.server) or "/"


rule ask:
    input:
        pairs=rules.pairs.output.table,
        checkpoint=rules.fetch_model.output[0],
        rehearsed=rules.rehearse.output[0],
        environment=lambda wildcards: ancient(plan.model_environments[wildcards.model].ready),
        downloads=ancient(plan.downloads),
    output:
        plan.scratch / "answers/{model}/{shard}-of-{shards}.parquet",
    log:
        plan.ask_log("{model}", "{shard}", "{shards}"),
    threads: lambda wildcards: plan.models[wildcards.model].resources.cpus
    resources:
        **job_resources("ask", lambda wildcards: plan.models[wildcards.model]),
    params:
        digest=lambda wildcards: plan.answers_digests[wildcards.model],
        images=plan.images,
    shell:
        "{OFFLINE} {FACEPROBE} ask --model {wildcards.model} --pairs {input.pairs:q}"
        " --image-root {params.images:q} --shard {wildcards.shard} {wildcards.shards}"
        " --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"


# A server is asked from where Snakemake runs, since compute nodes may have no network.
use rule ask as ask_server with:
    wildcard_constraints:
        model=SERVED,
    localrule: True
    threads: 1


ruleorder: ask_server > ask


def shards_of_model(wildcards):
    shards = plan.models[wildcards.model].shards
    return expand(rules.ask.output, model=wildcards.model, shard=range(shards), shards=shards)


rule gather_answers:
    input:
        shards_of_model,
    output:
        answers=plan.answers("{model}"),
        stamp=plan.answers_stamp("{model}"),
    log:
        plan.logs / "gather_answers/{model}.log",
    localrule: True
    params:
        digest=lambda wildcards: plan.answers_digests[wildcards.model],
    shell:
        "{FACEPROBE} step gather-answers {input:q} --out {output.answers:q} 2>&1 | tee {log:q}"
        " && echo {params.digest} > {output.stamp:q}"
