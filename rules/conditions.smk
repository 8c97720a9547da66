if wiring.has("edits"):

    rule fetch_landmarks:
        output:
            touch(scratch / "fetch_landmarks"),
        log:
            paths.log("fetch_landmarks"),
        localrule: True
        params:
            command=wiring.command("fetch_landmarks", "edits"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    # It fills the store of edits. Whatever the embedder's device, it needs no GPU.
    rule edit:
        input:
            wiring.after("edits"),
            scratch / "fetch_landmarks",
        output:
            touch(scratch / "edit/{shard}-of-{shards}"),
        log:
            paths.log("edit", "{shard}-of-{shards}"),
        benchmark:
            paths.benchmarks / "edit/{shard}-of-{shards}.tsv"
        threads: study.editing.resources.cpus
        resources:
            **job_resources("edit", lambda wildcards: study.editing),
        params:
            command=wiring.command("edit", "edits", "{shard}", offline=True),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule gather_edits:
        input:
            wiring.after("edits"),
            wiring.filling("edits", checkpoints.list_missing),
        output:
            wiring.stamp("edits"),
        log:
            paths.log("gather_edits"),
        localrule: True
        threads: 4
        params:
            command=wiring.command("gather_edits", "edits"),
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
