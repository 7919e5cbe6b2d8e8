"""One training run: state, optimiser, step, devices, checkpoints, loop and run folder."""
