rule manifest:
    input:
        ancient(paths.downloads),
    output:
        temp(launch.manifest),
    log:
        paths.logs / "manifest.log",
    localrule: True
    shell:
        "{STEP} manifest 2>&1 | tee {log:q}"
