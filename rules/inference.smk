rule ask:
    """Asks a model about one shard of the pairs, into the store work/store/."""
    input:
        pairs=wiring.stamps("pairs"),
        edits=wiring.stamps("edits"),
        checks=wiring.stamps("checks"),
        downloaded=scratch / "fetch_model/{model}",
    output:
        touch(scratch / "ask/{model}/{shard}-of-{shards}"),
    log:
        paths.log("ask", "{model}", "{shard}-of-{shards}"),
    benchmark:
        paths.benchmarks / "ask/{model}/{shard}-of-{shards}.tsv"
    wildcard_constraints:
        model=any_of(LOCAL),
    threads: lambda wildcards: study.model(wildcards.model).resources.cpus
    resources:
        **job_resources("ask", lambda wildcards: study.model(wildcards.model)),
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
        "{params.faceprobe_step} ask answers/{wildcards.model:q} {wildcards.shard} {wildcards.shards} "
        "2>&1 | tee {log:q}"


# A server is asked from where Snakemake runs, since compute nodes may have no network.
use rule ask as ask_server with:
    wildcard_constraints:
        model=any_of(SERVED),
    localrule: True
    threads: 1


rule gather_answers:
    """Reads the answer store, and writes answers/MODEL.parquet."""
    input:
        pairs=wiring.stamps("pairs"),
        edits=wiring.stamps("edits"),
        store=wiring.store_jobs("answers/{model}", checkpoints.list_missing),
    output:
        stamp=wiring.stamp("answers/{model}"),
    log:
        paths.log("gather_answers", "{model}", "{key}"),
    wildcard_constraints:
        model=any_of(LOCAL + SERVED),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} gather_answers answers/{wildcards.model:q} 2>&1 | tee {log:q}"


rule import_answers:
    """Reads the file of answers that an entry names, and writes answers/MODEL.parquet."""
    input:
        pairs=wiring.stamps("pairs"),
    output:
        stamp=wiring.stamp("answers/{model}"),
    log:
        paths.log("import_answers", "{model}", "{key}"),
    wildcard_constraints:
        model=any_of(study.answered),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} import_answers answers/{wildcards.model:q} 2>&1 | tee {log:q}"
