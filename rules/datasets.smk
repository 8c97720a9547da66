rule manifest:
    input:
        ancient(places.downloads),
    output:
        temp(launch.manifest),
    log:
        places.logs / "manifest.log",
    localrule: True
    shell:
        "{STEP} manifest 2>&1 | tee {log:q}"
