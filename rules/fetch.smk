# These rules run where Snakemake does, so that jobs on compute nodes need no network.


rule fetch_embedder:
    """Downloads an embedder's weights, and builds its environment."""
    output:
        touch(scratch / "fetch_embedder/{role}"),
    log:
        paths.log("fetch_embedder", "{role}"),
    priority: 1  # so that a pack out of reach is reported before the long installs
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} fetch_embedder vectors {wildcards.role:q} 2>&1 | tee {log:q}"


rule rehearse:
    """Tries a model's template, processor and memory on its small files, with no GPU."""
    output:
        stamp=wiring.stamp("rehearsal/{model}"),
    log:
        paths.log("rehearse", "{model}", "{key}"),
    retries: 0
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} rehearse rehearsal/{wildcards.model:q} 2>&1 | tee {log:q}"


rule fetch_model:
    """Downloads a model's weights, and builds its environment."""
    input:
        rehearsal=wiring.stamps("rehearsal/{model}"),
    output:
        touch(scratch / "fetch_model/{model}"),
    log:
        paths.log("fetch_model", "{model}"),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} fetch_model answers/{wildcards.model:q} 2>&1 | tee {log:q}"


rule fetch:
    """Does everything that needs the network: it builds the environments, and gets the weights."""
    input:
        models=expand(rules.fetch_model.output, model=LOCAL + SERVED),
        for_looking=expand(scratch / "fetch_for_looking/{model}", model=study.looked_inside),
        embedders=expand(rules.fetch_embedder.output, role=study.embedders),
    log:
        paths.log("fetch"),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} fetch_landmarks scores 2>&1 | tee {log:q}"
