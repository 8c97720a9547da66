rule report:
    input:
        if_stale(places.report, [*files_of(places.scores), *places.downloads]),
    output:
        outputs(places.report),
    log:
        places.logs / "report.log",
    benchmark:
        places.benchmarks / "report.tsv"
    localrule: True
    shell:
        "{STEP} report 2>&1 | tee {log:q}"


# The pairs alone, to review before any GPU time is spent.
rule contact_sheet:
    input:
        if_stale(places.contact_sheet, [*files_of(*places.shown), *places.downloads]),
    output:
        files_of(places.contact_sheet),
    log:
        places.logs / "contact_sheet.log",
    localrule: True
    shell:
        "{STEP} contact_sheet 2>&1 | tee {log:q}"
