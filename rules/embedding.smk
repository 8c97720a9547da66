rule embed:
    """Embeds one shard of the dataset's images, into the store work/vectors/."""
    input:
        downloaded=scratch / "fetch_embedder/{role}",
    output:
        touch(scratch / "embed/{role}/{shard}-of-{shards}"),
    log:
        paths.log("embed", "{role}", "{shard}-of-{shards}"),
    benchmark:
        paths.benchmarks / "embed/{role}/{shard}-of-{shards}.tsv"
    threads: lambda wildcards: study.embedders[wildcards.role].resources.cpus
    resources:
        **job_resources("embed", lambda wildcards: study.embedders[wildcards.role]),
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
        "{params.faceprobe_step} embed vectors {wildcards.role:q} {wildcards.shard} "
        "2>&1 | tee {log:q}"


rule gather_vectors:
    """Reads the vector store, and writes manifest.parquet, embeddings.npy and left_out.csv."""
    input:
        store=wiring.store_jobs("vectors", checkpoints.list_missing),
    output:
        stamp=wiring.stamp("vectors"),
    log:
        paths.log("gather_vectors"),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} gather_vectors vectors 2>&1 | tee {log:q}"
