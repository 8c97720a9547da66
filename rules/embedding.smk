from faceprobe.environments.pinned import embedding_environments


# It fills the vector store.
rule embed:
    input:
        launch.manifest,
        rules.fetch_embedder.output,
        lambda wildcards: [
            ancient(environment.ready)
            for environment in embedding_environments(settings.embedders[wildcards.role], settings)
        ],
    output:
        temp(touch(launch.scratch / "embedded/{role}/{shard}-of-{shards}")),
    log:
        paths.logs / "embed/{role}/{shard}-of-{shards}.log",
    benchmark:
        paths.benchmarks / "embed/{role}/{shard}-of-{shards}.tsv"
    threads: lambda wildcards: settings.embedders[wildcards.role].resources.cpus
    resources:
        **job_resources("embed", lambda wildcards: settings.embedders[wildcards.role]),
    shell:
        "{OFFLINE} {STEP} embed {wildcards.role} {wildcards.shard} 2>&1 | tee {log:q}"


def embedding_jobs():
    """Those for which the store lacks vectors, each with the embedder that it is given."""
    files = [launch.manifest]
    for role, embedder in settings.embedders.items():
        shards = range(embedder.shards) if whole_graph() else plan.shards_to_embed(role)
        files += expand(rules.embed.output, role=role, shard=shards, shards=embedder.shards)
        files += [launch.embedder(role)] if shards else []
    return files


rule gather_vectors:
    input:
        if_stale(paths.vectors, embedding_jobs),
    output:
        outputs(paths.vectors),
    log:
        paths.logs / "gather_vectors.log",
    localrule: True
    params:
        fetched=lambda wildcards, input: [
            role for role in settings.embedders if str(launch.embedder(role)) in input
        ],
    shell:
        "{STEP} gather_vectors {params.fetched} 2>&1 | tee {log:q}"
