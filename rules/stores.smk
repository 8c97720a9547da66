checkpoint list_missing:
    """Lists the jobs that a step's store still needs, so that none is queued for nothing."""
    input:
        earlier_steps=wiring.after("{step}"),
    output:
        scratch / "list_missing/{step}.json",
    log:
        paths.log("list_missing", "{step}"),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} list_missing {wildcards.step:q} {output:q} 2>&1 | tee {log:q}"
