rule pairs:
    input:
        wiring.after("pairs"),
    output:
        wiring.stamp("pairs"),
    log:
        paths.log("pairs"),
    benchmark:
        paths.benchmarks / "pairs.tsv"
    localrule: True
    threads: 2
    params:
        command=wiring.command("pairs", "pairs"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


if wiring.has("checks"):

    # The columns to group by and the worked examples, against the pairs.
    rule check_pairs:
        input:
            wiring.after("checks"),
        output:
            wiring.stamp("checks"),
        log:
            paths.log("check_pairs"),
        localrule: True
        params:
            command=wiring.command("check_pairs", "checks"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"
