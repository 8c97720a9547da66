# Which jobs a step's store still needs, so that none is queued for nothing.
checkpoint list_missing:
    input:
        wiring.after("{step}"),
    output:
        scratch / "list_missing/{step}.json",
    log:
        paths.log("list_missing", "{step}"),
    localrule: True
    params:
        command=wiring.command("list_missing", "{step}", "{output[0]}"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
