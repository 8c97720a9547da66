rule report:
    input:
        if_stale(paths.report, [*files_of(paths.scores), *paths.downloads]),
    output:
        outputs(paths.report),
    log:
        paths.logs / "report.log",
    benchmark:
        paths.benchmarks / "report.tsv"
    localrule: True
    shell:
        "{STEP} report 2>&1 | tee {log:q}"


# The pairs alone, to review before any GPU time is spent.
rule contact_sheet:
    input:
        if_stale(paths.contact_sheet, [*files_of(*paths.shown), *paths.downloads]),
    output:
        files_of(paths.contact_sheet),
    log:
        paths.logs / "contact_sheet.log",
    localrule: True
    shell:
        "{STEP} contact_sheet 2>&1 | tee {log:q}"
