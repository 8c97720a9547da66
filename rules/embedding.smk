rule embed:
    input:
        manifest=rules.manifest.output[0],
        embedder=rules.fetch_embedder.output[0],
        environments=ancient([environment.ready for environment in plan.embedding_environments]),
    output:
        plan.scratch / "vectors/{shard}-of-{shards}.parquet",
    log:
        plan.logs / "embed/{shard}-of-{shards}.log",
    threads: plan.study.embedding.resources.cpus
    resources:
        **job_resources("embed", lambda wildcards: plan.study.embedding),
    params:
        digest=plan.vectors_digest,
    shell:
        "{OFFLINE} {FACEPROBE} step embed --manifest {input.manifest:q}"
        " --embedder {input.embedder:q} --shard {wildcards.shard} {wildcards.shards}"
        " --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"


rule gather_vectors:
    input:
        manifest=rules.manifest.output[0],
        shards=expand(
            rules.embed.output,
            shard=range(plan.study.embedding.shards),
            shards=plan.study.embedding.shards,
        ),
    output:
        manifest=plan.results / "manifest.parquet",
        vectors=plan.results / "embeddings.npy",
        left_out=plan.results / "left_out.csv",
    log:
        plan.logs / "gather_vectors.log",
    localrule: True
    params:
        digest=plan.vectors_digest,
    shell:
        "{FACEPROBE} step gather-vectors {input.shards:q} --manifest {input.manifest:q}"
        " --embedded {output.manifest:q} --vectors {output.vectors:q}"
        " --left-out {output.left_out:q} 2>&1 | tee {log:q}"
