# Snakemake applies this to every run, over profiles/slurm. Keep their keys apart.
keep-going: true  # one model's failure does not stop the others
rerun-incomplete: true  # a killed job continues from the answer store
resources:
  gpu_turn: 1  # without a cluster, one GPU job at a time
