# It fills the vector store.
rule embed:
    input:
        scratch / "fetch_embedder/{role}",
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
        command=wiring.command("embed", "vectors", "{role}", "{shard}", offline=True),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule gather_vectors:
    input:
        wiring.filling("vectors", checkpoints.list_missing),
    output:
        wiring.stamp("vectors"),
    log:
        paths.log("gather_vectors"),
    localrule: True
    params:
        command=wiring.command("gather_vectors", "vectors"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
