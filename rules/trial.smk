from faceprobe.stages.trial import shortened


rule try_model:
    """Runs a model's self-test and one pair in a short job, and writes trial/MODEL.json."""
    input:
        store=wiring.store_jobs("trial/{model}", checkpoints.list_missing),
    output:
        stamp=wiring.stamp("trial/{model}"),
    log:
        paths.log("trial", "{model}", "{key}"),
    benchmark:
        paths.benchmarks / "trial/{model}/{key}.tsv"
    wildcard_constraints:
        model=any_of(LOCAL),
    threads: lambda wildcards: study.model(wildcards.model).resources.cpus
    resources:
        **job_resources("try_model", lambda wildcards: shortened(study.model(wildcards.model))),
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
        "{params.faceprobe_step} try_model trial/{wildcards.model:q} 2>&1 | tee {log:q}"


use rule try_model as try_server with:
    wildcard_constraints:
        model=any_of(SERVED),
    localrule: True
    threads: 1


rule trial:
    """Tries every model, and prints what was found. It waits for no embedding."""
    input:
        trials=wiring.stamps(*(f"trial/{model}" for model in LOCAL + SERVED)),
    log:
        paths.log("trial"),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} trial_summary scores 2>&1 | tee {log:q}"
