if study.looked_inside:

    rule fetch_for_looking:
        """Downloads what transformers needs of a model, which vLLM may not have."""
        input:
            downloaded=scratch / "fetch_model/{model}",
        output:
            touch(scratch / "fetch_for_looking/{model}"),
        log:
            paths.log("fetch_for_looking", "{model}"),
        retries: 0
        localrule: True
        params:
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "{params.faceprobe_step} fetch_for_looking inside/{wildcards.model:q} 2>&1 | tee {log:q}"

    rule look:
        """Records a model's activations, into the store work/features/."""
        input:
            pairs=wiring.stamps("pairs"),
            edits=wiring.stamps("edits"),
            downloaded=scratch / "fetch_for_looking/{model}",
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
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
            "{params.faceprobe_step} look inside/{wildcards.model:q} 2>&1 | tee {log:q}"

    rule read_out:
        """Fits linear probes to the stored activations, for `score_model` to read."""
        input:
            pairs=wiring.stamps("pairs"),
            edits=wiring.stamps("edits"),
            store=wiring.store_jobs("inside/{model}", checkpoints.list_missing),
        output:
            stamp=wiring.stamp("inside/{model}"),
        log:
            paths.log("read_out", "{model}", "{key}"),
        benchmark:
            paths.benchmarks / "read_out/{model}/{key}.tsv"
        localrule: True
        params:
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "{params.faceprobe_step} read_out inside/{wildcards.model:q} 2>&1 | tee {log:q}"
