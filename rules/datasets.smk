rule manifest:
    input:
        ancient(plan.downloads),
    output:
        plan.scratch / "manifest.parquet",
    log:
        plan.logs / "manifest.log",
    localrule: True
    params:
        digest=plan.manifest_digest,
    shell:
        "{FACEPROBE} step manifest --out {output:q} {CONFIGFILE} 2>&1 | tee {log:q}"
