rule pairs:
    input:
        manifest=rules.gather_vectors.output.manifest,
        vectors=rules.gather_vectors.output.vectors,
    output:
        table=plan.pairs,
        stamp=plan.pairs_stamp,
    log:
        plan.logs / "pairs.log",
    localrule: True
    threads: 2
    params:
        digest=plan.pairs_digest,
        images=plan.images,
        audit=lambda wildcards, input: [f"--audit-embeddings={path}" for path in input.vectors[1:]],
    shell:
        "{FACEPROBE} pairs --manifest {input.manifest:q} --embeddings {input.vectors[0]:q}"
        " {params.audit:q} --image-root {params.images:q} --out {output.table:q} {CONFIGFILE}"
        " 2>&1 | tee {log:q} && echo {params.digest} > {output.stamp:q}"
