"""Running a study: its plan, its frozen launch, environments and workers, and SLURM."""
