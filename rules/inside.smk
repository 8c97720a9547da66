if study.looked_inside:

    # It downloads what transformers needs, which vLLM may not have.
    rule fetch_for_looking:
        input:
            scratch / "fetch_model/{model}",
        output:
            touch(scratch / "fetch_for_looking/{model}"),
        log:
            paths.log("fetch_for_looking", "{model}"),
        retries: 0
        localrule: True
        params:
            command=wiring.command("fetch_for_looking", "inside/{model}"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    # It fills the store of features.
    rule look:
        input:
            wiring.after("inside/{model}"),
            scratch / "fetch_for_looking/{model}",
        output:
            touch(scratch / "look/{model}"),
        log:
            paths.log("look", "{model}"),
        benchmark:
            paths.benchmarks / "look/{model}.tsv"
        threads: lambda wildcards: study.model(wildcards.model).resources.cpus
        resources:
            **job_resources("look", lambda wildcards: study.model(wildcards.model)),
        params:
            command=wiring.command("look", "inside/{model}", offline=True),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule read_out:
        input:
            wiring.after("inside/{model}"),
            wiring.filling("inside/{model}", checkpoints.list_missing),
        output:
            wiring.stamp("inside/{model}"),
        log:
            paths.log("read_out", "{model}", "{key}"),
        benchmark:
            paths.benchmarks / "read_out/{model}/{key}.tsv"
        localrule: True
        params:
            command=wiring.command("read_out", "inside/{model}"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"
