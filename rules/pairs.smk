# A checkpoint, since only the pairs tell whether the store lacks any of a model's answers.
checkpoint pairs:
    input:
        if_stale(paths.pairs, [*files_of(paths.vectors), *paths.downloads]),
    output:
        outputs(paths.pairs),
    log:
        paths.logs / "pairs.log",
    benchmark:
        paths.benchmarks / "pairs.tsv"
    localrule: True
    threads: 2
    shell:
        "{STEP} pairs 2>&1 | tee {log:q}"
