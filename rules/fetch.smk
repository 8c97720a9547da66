# These rules run where Snakemake does, so that jobs on compute nodes need no network.
from faceprobe.environments.pinned import environments_of, model_environment

ENVIRONMENTS = environments_of(settings)


def installed(model):
    return ancient(model_environment(MODELS[model], settings).ready)


def fetched(model):
    """All that a model's job needs on disk."""
    return [installed(model), *expand(rules.fetch_model.output, model=model)]


rule fetch_environment:
    output:
        settings.work / "envs/{environment}/ready",
    log:
        paths.logs / "fetch_environment/{environment}.log",
    localrule: True
    params:
        name=lambda wildcards: ENVIRONMENTS[wildcards.environment].name,
    shell:
        "{STEP} fetch_environment {params.name:q} {wildcards.environment:q} 2>&1 | tee {log:q}"


rule fetch_dataset:
    output:
        settings.work / "datasets/orl/.ready",
    log:
        paths.logs / "fetch_dataset.log",
    localrule: True
    shell:
        "{STEP} fetch_dataset 2>&1 | tee {log:q}"


rule fetch_embedder:
    output:
        temp(launch.embedder("{role}")),
    log:
        paths.logs / "fetch_embedder/{role}.log",
    priority: 1  # so that a pack out of reach is reported before the long installs
    localrule: True
    shell:
        "{STEP} fetch_embedder {wildcards.role} 2>&1 | tee {log:q}"


# It needs the checkpoint's small files alone.
rule rehearse:
    input:
        if_stale(paths.rehearsal, lambda model: [installed(model), *paths.downloads]),
    output:
        paths.rehearsal("{model}").record,
    log:
        paths.log("rehearse", "{model}"),
    retries: 0
    localrule: True
    shell:
        "{STEP} rehearse {wildcards.model} 2>&1 | tee {log:q}"


rule fetch_model:
    input:
        rules.rehearse.output,
    output:
        temp(touch(launch.scratch / "fetched/{model}")),
    log:
        paths.log("fetch_model", "{model}"),
    localrule: True
    shell:
        "{STEP} fetch_model {wildcards.model} 2>&1 | tee {log:q}"
