rule report:
    """Writes report.html, figures/ and the methods."""
    input:
        scores=wiring.stamps("scores"),
    output:
        stamp=wiring.stamp("report"),
    log:
        paths.log("report"),
    benchmark:
        paths.benchmarks / "report.tsv"
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} report report 2>&1 | tee {log:q}"


rule contact_sheet:
    """Writes pairs.html, to review the pairs before any GPU time is spent."""
    input:
        pairs=wiring.stamps("pairs"),
        edits=wiring.stamps("edits"),
    output:
        stamp=wiring.stamp("contact_sheet"),
    log:
        paths.log("contact_sheet"),
    localrule: True
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} contact_sheet contact_sheet 2>&1 | tee {log:q}"
