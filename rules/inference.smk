import re


def any_of(names):
    return "|".join(map(re.escape, names)) or "/"


SERVED = any_of(name for name, model in MODELS.items() if model.server)


# It fills the answer store.
rule ask:
    input:
        files_of(*paths.shown),
        lambda wildcards: fetched(wildcards.model),
        ancient(paths.downloads),
    output:
        temp(touch(launch.scratch / "asked/{model}/{shard}-of-{shards}")),
    log:
        paths.ask_log("{model}", "{shard}", "{shards}"),
    benchmark:
        paths.benchmarks / "ask/{model}/{shard}-of-{shards}.tsv"
    threads: lambda wildcards: MODELS[wildcards.model].resources.cpus
    resources:
        **job_resources("ask", lambda wildcards: MODELS[wildcards.model]),
    shell:
        "{OFFLINE} {STEP} ask {wildcards.model} {wildcards.shard} {wildcards.shards}"
        " 2>&1 | tee {log:q}"


# A server is asked from where Snakemake runs, since compute nodes may have no network.
use rule ask as ask_server with:
    wildcard_constraints:
        model=SERVED,
    localrule: True
    threads: 1


ruleorder: ask_server > ask


def shards_to_ask(model):
    """A new model is fetched while the pairs are made. A dry run lists all that may be needed."""
    waiting = plan.awaits_stimuli
    if whole_graph() or not plan.was_asked(model) or (waiting and workflow.dryrun):
        return range(MODELS[model].shards)
    if waiting:
        (checkpoints.edit if settings.edits_images else checkpoints.pairs).get()
    return plan.shards_to_ask(model)


def asking_jobs(model):
    shards = {"shard": shards_to_ask(model), "shards": MODELS[model].shards}
    asked = expand(rules.ask.output, model=model, **shards)
    return [*files_of(*paths.shown), *paths.downloads, *asked]


rule gather_answers:
    input:
        if_stale(paths.answers, asking_jobs),
    output:
        outputs(paths.answers("{model}")),
    log:
        paths.log("gather_answers", "{model}"),
    wildcard_constraints:
        model=any_of(MODELS),
    localrule: True
    params:
        asked=lambda wildcards, input: [
            Path(path).name for path in input if launch.scratch in Path(path).parents
        ],
    shell:
        "{STEP} gather_answers {wildcards.model} {params.asked} 2>&1 | tee {log:q}"


# Of a `models` entry that comes with its answers.
rule take_answers:
    input:
        if_stale(paths.answers, lambda model: files_of(*paths.shown)),
    output:
        outputs(paths.answers("{model}")),
    log:
        paths.log("take_answers", "{model}"),
    wildcard_constraints:
        model=any_of(settings.answered),
    localrule: True
    shell:
        "{STEP} take_answers {wildcards.model} 2>&1 | tee {log:q}"
