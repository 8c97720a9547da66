from faceprobe.workflow.environments import editing_environments, embedding_environments


# A checkpoint like the pairs. Whatever the embedder's device, it needs no GPU.
checkpoint edit:
    input:
        if_stale(
            places.edits,
            [
                *files_of(*places.edits.after),
                *places.downloads,
                *[ancient(environment.ready) for environment in editing_environments(settings)],
            ],
        ),
    output:
        outputs(places.edits),
    log:
        places.logs / "edit.log",
    benchmark:
        places.benchmarks / "edit.tsv"
    localrule: True
    threads: 4
    shell:
        "{STEP} edit 2>&1 | tee {log:q}"


# The embedder as a reference. No model waits for it.
rule embed_edits:
    input:
        if_stale(
            places.cosines,
            [
                *files_of(*places.cosines.after),
                launch.embedder("ranking"),
                *[ancient(e.ready) for e in embedding_environments(settings.embedding, settings)],
            ],
        ),
    output:
        outputs(places.cosines),
    log:
        places.logs / "embed_edits.log",
    benchmark:
        places.benchmarks / "embed_edits.tsv"
    threads: settings.embedding.resources.cpus
    resources:
        **job_resources("embed_edits", lambda wildcards: settings.embedding),
    shell:
        "{OFFLINE} {STEP} embed_edits 2>&1 | tee {log:q}"
