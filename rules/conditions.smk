if wiring.has("edits"):

    # Whatever the embedder's device, it needs no GPU.
    rule edit:
        input:
            wiring.after("edits"),
        output:
            wiring.stamp("edits"),
        log:
            paths.log("edit"),
        benchmark:
            paths.benchmarks / "edit.tsv"
        localrule: True
        threads: 4
        params:
            command=wiring.command("edit", "edits"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


if wiring.has("cosines"):

    # The embedder as a reference. No model waits for it.
    rule embed_edits:
        input:
            wiring.stamps("edits"),
            scratch / "fetch_embedder/ranking",
        output:
            touch(scratch / "embed_edits"),
        log:
            paths.log("embed_edits"),
        benchmark:
            paths.benchmarks / "embed_edits.tsv"
        threads: study.embedding.resources.cpus
        resources:
            **job_resources("embed_edits", lambda wildcards: study.embedding),
        params:
            command=wiring.command("embed_edits", "cosines", offline=True),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule gather_cosines:
        input:
            wiring.after("cosines"),
            wiring.filling("cosines", checkpoints.list_missing),
        output:
            wiring.stamp("cosines"),
        log:
            paths.log("gather_cosines"),
        localrule: True
        params:
            command=wiring.command("gather_cosines", "cosines"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"
