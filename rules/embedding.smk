VECTOR_FILES = {"ranking": "embeddings.npy", "audit": "audit_embeddings.npy"}


rule embed:
    input:
        manifest=rules.manifest.output[0],
        embedder=rules.fetch_embedder.output[0],
        environments=lambda wildcards: [
            ancient(environment.ready)
            for environment in plan.embedding_environments[wildcards.role]
        ],
    output:
        plan.scratch / "vectors/{role}/{shard}-of-{shards}.parquet",
    log:
        plan.logs / "embed/{role}/{shard}-of-{shards}.log",
    threads: lambda wildcards: plan.embedders[wildcards.role].resources.cpus
    resources:
        **job_resources("embed", lambda wildcards: plan.embedders[wildcards.role]),
    params:
        digest=lambda wildcards: plan.vectors_digests[wildcards.role],
    shell:
        "{OFFLINE} {FACEPROBE} step embed --manifest {input.manifest:q} --role {wildcards.role}"
        " --embedder {input.embedder:q} --shard {wildcards.shard} {wildcards.shards}"
        " --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"


rule given_vectors:
    input:
        rules.manifest.output[0],
    output:
        plan.scratch / "vectors/{role}/given.parquet",
    log:
        plan.logs / "given_vectors/{role}.log",
    localrule: True
    params:
        digest=lambda wildcards: plan.vectors_digests[wildcards.role],
        vectors=lambda wildcards: plan.study.embeddings[wildcards.role].vectors,
    shell:
        "{FACEPROBE} step given-vectors {params.vectors:q} --manifest {input:q} --out {output:q}"
        " {CONFIGFILE} 2>&1 | tee {log:q}"


rule gather_vectors:
    input:
        manifest=rules.manifest.output[0],
        shards=plan.vector_shards(),
    output:
        manifest=plan.results / "manifest.parquet",
        vectors=[plan.results / VECTOR_FILES[role] for role in plan.study.embeddings],
        left_out=plan.results / "left_out.csv",
    log:
        plan.logs / "gather_vectors.log",
    localrule: True
    params:
        digest=plan.gathered_digest,
        vectors=lambda wildcards, output: [f"--vectors={path}" for path in output.vectors],
    shell:
        "{FACEPROBE} step gather-vectors {input.shards:q} --manifest {input.manifest:q}"
        " --embedded {output.manifest:q} {params.vectors:q} --left-out {output.left_out:q}"
        " 2>&1 | tee {log:q}"
