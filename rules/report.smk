rule report:
    input:
        scores=rules.score.output,
        pairs=rules.pairs.output.table,
        answers=rules.score.input.answers,
        manifest=rules.gather_vectors.output.manifest,
        vectors=rules.gather_vectors.output.vectors[0],
    output:
        plan.results / "report.html",
        directory(plan.results / "figures"),
    log:
        plan.logs / "report.log",
    localrule: True
    params:
        digest=plan.report_digest,
        answers=answers_options,
        scores=plan.results,
        images=plan.images,
    shell:
        "{FACEPROBE} report --pairs {input.pairs:q} {params.answers:q} --scores {params.scores:q}"
        " --image-root {params.images:q} --manifest {input.manifest:q}"
        " --embeddings {input.vectors:q} {CONFIGFILE} 2>&1 | tee {log:q}"


# The pairs alone, to review before any GPU time is spent.
rule contact_sheet:
    input:
        rules.pairs.output.table,
    output:
        plan.results / "pairs.html",
    log:
        plan.logs / "contact_sheet.log",
    localrule: True
    params:
        digest=plan.sheet_digest,
        images=plan.images,
    shell:
        "{FACEPROBE} step contact-sheet --pairs {input:q} --image-root {params.images:q}"
        " --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"
