"""Pre-training: the prior, the loop and the export. Needs the `train` extra."""
