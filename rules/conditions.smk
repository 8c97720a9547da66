from faceprobe.environments.pinned import editing_environments, embedding_environments


# A checkpoint like the pairs. Whatever the embedder's device, it needs no GPU.
checkpoint edit:
    input:
        if_stale(
            paths.edits,
            [
                *files_of(*paths.edits.after),
                *paths.downloads,
                *[ancient(environment.ready) for environment in editing_environments(settings)],
            ],
        ),
    output:
        outputs(paths.edits),
    log:
        paths.logs / "edit.log",
    benchmark:
        paths.benchmarks / "edit.tsv"
    localrule: True
    threads: 4
    shell:
        "{STEP} edit 2>&1 | tee {log:q}"


# The embedder as a reference. No model waits for it.
rule embed_edits:
    input:
        if_stale(
            paths.cosines,
            [
                *files_of(*paths.cosines.after),
                launch.embedder("ranking"),
                *[ancient(e.ready) for e in embedding_environments(settings.embedding, settings)],
            ],
        ),
    output:
        outputs(paths.cosines),
    log:
        paths.logs / "embed_edits.log",
    benchmark:
        paths.benchmarks / "embed_edits.tsv"
    threads: settings.embedding.resources.cpus
    resources:
        **job_resources("embed_edits", lambda wildcards: settings.embedding),
    shell:
        "{OFFLINE} {STEP} embed_edits 2>&1 | tee {log:q}"
