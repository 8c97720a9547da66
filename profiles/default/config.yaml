# Snakemake applies this to every run, over profiles/slurm. Keep their keys apart.
keep-going: true  # one model's failure does not stop the others
nolock: true  # faceprobe locks the study itself, in a way that a killed run does not leave behind
rerun-incomplete: true  # a killed job continues from the answer store
# With this, the terminal shows faceprobe's lines, errors, submissions and a little progress.
# The rest is in .snakemake/log/, and --verbose shows it. `rules` would hide a failed job's log.
quiet: [host]
resources:
  gpu_turn: 1  # without a cluster, one GPU job at a time
