# It fills the answer store.
rule ask:
    input:
        wiring.after("answers/{model}"),
        wiring.stamps("checks"),
        scratch / "fetch_model/{model}",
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
        command=wiring.command("ask", "answers/{model}", "{shard}", "{shards}", offline=True),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# A server is asked from where Snakemake runs, since compute nodes may have no network.
use rule ask as ask_server with:
    wildcard_constraints:
        model=any_of(SERVED),
    localrule: True
    threads: 1


rule gather_answers:
    input:
        wiring.after("answers/{model}"),
        wiring.filling("answers/{model}", checkpoints.list_missing),
    output:
        wiring.stamp("answers/{model}"),
    log:
        paths.log("gather_answers", "{model}", "{key}"),
    wildcard_constraints:
        model=any_of(LOCAL + SERVED),
    localrule: True
    params:
        command=wiring.command("gather_answers", "answers/{model}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# Of a `models` entry that comes with its answers.
rule import_answers:
    input:
        wiring.after("answers/{model}"),
    output:
        wiring.stamp("answers/{model}"),
    log:
        paths.log("import_answers", "{model}", "{key}"),
    wildcard_constraints:
        model=any_of(study.answered),
    localrule: True
    params:
        command=wiring.command("import_answers", "answers/{model}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
