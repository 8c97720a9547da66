"""What Snakemake needs: the launch, keys, paths, steps and SLURM."""
