# These rules run where Snakemake does, so that jobs on compute nodes need no network.


rule fetch_embedder:
    output:
        touch(scratch / "fetch_embedder/{role}"),
    log:
        paths.log("fetch_embedder", "{role}"),
    priority: 1  # so that a pack out of reach is reported before the long installs
    localrule: True
    params:
        command=wiring.command("fetch_embedder", "vectors", "{role}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# It needs the checkpoint's small files alone.
rule rehearse:
    output:
        wiring.stamp("rehearsal/{model}"),
    log:
        paths.log("rehearse", "{model}", "{key}"),
    retries: 0
    localrule: True
    params:
        command=wiring.command("rehearse", "rehearsal/{model}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule fetch_model:
    input:
        wiring.stamps("rehearsal/{model}"),
    output:
        touch(scratch / "fetch_model/{model}"),
    log:
        paths.log("fetch_model", "{model}"),
    localrule: True
    params:
        command=wiring.command("fetch_model", "answers/{model}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# Everything that needs the network: the environments and the weights.
rule fetch:
    input:
        expand(rules.fetch_model.output, model=LOCAL + SERVED),
        expand(scratch / "fetch_for_looking/{model}", model=study.looked_inside),
        expand(rules.fetch_embedder.output, role=study.embedders),
    log:
        paths.log("fetch"),
    localrule: True
    params:
        command=wiring.command("fetch_landmarks", "scores"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
