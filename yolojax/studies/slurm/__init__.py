"""A sweep as a Slurm job array. docs/slurm.md describes its life."""
