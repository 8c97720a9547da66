"""What the Snakefile needs: paths, environments, and what each rule depends on."""
