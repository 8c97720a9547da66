if wiring.has("edits"):

    rule fetch_landmarks:
        """Downloads the pack that finds landmarks, and builds its environment."""
        output:
            touch(scratch / "fetch_landmarks"),
        log:
            paths.log("fetch_landmarks"),
        localrule: True
        params:
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "{params.faceprobe_step} fetch_landmarks edits 2>&1 | tee {log:q}"

    rule edit:
        """Edits one shard of the pairs' images, into the store work/stimuli/. It needs no GPU."""
        input:
            vectors=wiring.stamps("vectors"),
            pairs=wiring.stamps("pairs"),
            downloaded=scratch / "fetch_landmarks",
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
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
            "{params.faceprobe_step} edit edits {wildcards.shard} 2>&1 | tee {log:q}"

    rule gather_edits:
        """Reads the store of edits, and writes edits.parquet and not_edited.csv."""
        input:
            vectors=wiring.stamps("vectors"),
            pairs=wiring.stamps("pairs"),
            store=wiring.store_jobs("edits", checkpoints.list_missing),
        output:
            stamp=wiring.stamp("edits"),
        log:
            paths.log("gather_edits"),
        localrule: True
        threads: 4
        params:
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "{params.faceprobe_step} gather_edits edits 2>&1 | tee {log:q}"


if wiring.has("cosines"):

    rule embed_edits:
        """Embeds the edited images into work/vectors/, as a reference. No model waits for it."""
        input:
            edits=wiring.stamps("edits"),
            downloaded=scratch / "fetch_embedder/ranking",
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
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
            "{params.faceprobe_step} embed_edits cosines 2>&1 | tee {log:q}"

    rule gather_cosines:
        """Reads the vector store, and writes edited_cosines.parquet."""
        input:
            vectors=wiring.stamps("vectors"),
            pairs=wiring.stamps("pairs"),
            edits=wiring.stamps("edits"),
            store=wiring.store_jobs("cosines", checkpoints.list_missing),
        output:
            stamp=wiring.stamp("cosines"),
        log:
            paths.log("gather_cosines"),
        localrule: True
        params:
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "{params.faceprobe_step} gather_cosines cosines 2>&1 | tee {log:q}"
