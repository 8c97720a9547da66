rule pairs:
    """Chooses and audits the pairs, and writes pairs.parquet."""
    input:
        vectors=wiring.stamps("vectors"),
    output:
        stamp=wiring.stamp("pairs"),
    log:
        paths.log("pairs"),
    benchmark:
        paths.benchmarks / "pairs.tsv"
    localrule: True
    threads: 2
    params:
        faceprobe_step=wiring.faceprobe_step,
    shell:
        "{params.faceprobe_step} pairs pairs 2>&1 | tee {log:q}"


if wiring.has("checks"):

    rule check_pairs:
        """Holds the groups, the worked examples and any stitching against the pairs."""
        input:
            vectors=wiring.stamps("vectors"),
            pairs=wiring.stamps("pairs"),
        output:
            stamp=wiring.stamp("checks"),
        log:
            paths.log("check_pairs"),
        localrule: True
        params:
            faceprobe_step=wiring.faceprobe_step,
        shell:
            "{params.faceprobe_step} check_pairs checks 2>&1 | tee {log:q}"
