# These rules run where Snakemake does, so that jobs on compute nodes need no network.


rule fetch_environment:
    output:
        plan.study.work / "envs/{environment}/ready",
    log:
        plan.logs / "fetch_environment/{environment}.log",
    localrule: True
    params:
        name=lambda wildcards: plan.environments[wildcards.environment].name,
    shell:
        "{FACEPROBE} step fetch-environment {params.name:q} {CONFIGFILE} 2>&1 | tee {log:q}"


rule fetch_dataset:
    output:
        plan.study.work / "datasets/orl/.ready",
    log:
        plan.logs / "fetch_dataset.log",
    localrule: True
    shell:
        "{FACEPROBE} step fetch-dataset --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"


rule fetch_embedder:
    output:
        plan.scratch / "embedders/{role}.json",
    log:
        plan.logs / "fetch_embedder/{role}.log",
    priority: 1  # so that a pack out of reach is reported before the long installs
    localrule: True
    params:
        digest=lambda wildcards: plan.embedder_digests[wildcards.role],
    shell:
        "{FACEPROBE} step fetch-embedder --role {wildcards.role} --out {output:q} {CONFIGFILE}"
        " 2>&1 | tee {log:q}"


# It needs the checkpoint's small files alone. No rule may take its output as `ancient`: Snakemake
# does not look for changes downstream of a job that will run.
rule rehearse:
    input:
        environment=lambda wildcards: ancient(plan.model_environments[wildcards.model].ready),
        downloads=ancient(plan.downloads),
    output:
        touch(plan.scratch / "rehearsed/{model}"),
    log:
        plan.rehearsal_log("{model}"),
    retries: 0
    localrule: True
    params:
        digest=lambda wildcards: plan.rehearsal_digests[wildcards.model],
    shell:
        "{FACEPROBE} rehearse --model {wildcards.model} {CONFIGFILE} 2>&1 | tee {log:q}"


rule fetch_model:
    input:
        rules.rehearse.output[0],
    output:
        plan.scratch / "checkpoints/{model}.json",
    log:
        plan.fetch_log("{model}"),
    localrule: True
    params:
        digest=lambda wildcards: plan.checkpoint_digests[wildcards.model],
    shell:
        "{FACEPROBE} step fetch-model {wildcards.model} --out {output:q} {CONFIGFILE}"
        " 2>&1 | tee {log:q}"
