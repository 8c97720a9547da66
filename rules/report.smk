rule report:
    input:
        wiring.after("report"),
    output:
        wiring.stamp("report"),
    log:
        paths.log("report"),
    benchmark:
        paths.benchmarks / "report.tsv"
    localrule: True
    params:
        command=wiring.command("report", "report"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


# The pairs alone, to review before any GPU time is spent.
rule contact_sheet:
    input:
        wiring.after("contact_sheet"),
    output:
        wiring.stamp("contact_sheet"),
    log:
        paths.log("contact_sheet"),
    localrule: True
    params:
        command=wiring.command("contact_sheet", "contact_sheet"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
