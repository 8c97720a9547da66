# A checkpoint, since only the pairs tell whether the store lacks any of a model's answers.
checkpoint pairs:
    input:
        if_stale(places.pairs, [*files_of(places.vectors), *places.downloads]),
    output:
        outputs(places.pairs),
    log:
        places.logs / "pairs.log",
    benchmark:
        places.benchmarks / "pairs.tsv"
    localrule: True
    threads: 2
    shell:
        "{STEP} pairs 2>&1 | tee {log:q}"
