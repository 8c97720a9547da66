rule score:
    input:
        pairs=rules.pairs.output[0],
        answers=expand(rules.gather_answers.output, model=plan.models),
    output:
        plan.results / "metrics.csv",
        plan.results / "per_pair.csv",
        plan.results / "provenance.json",
        directory(plan.results / "tables"),
    log:
        plan.logs / "score.log",
    localrule: True
    params:
        digest=plan.scores_digest,
        answers=lambda wildcards, input: [f"--answers={path}" for path in input.answers],
        out=plan.results,
    shell:
        "{FACEPROBE} score --pairs {input.pairs:q} {params.answers:q} --out {params.out:q}"
        " {CONFIGFILE} 2>&1 >/dev/null | tee {log:q}"
