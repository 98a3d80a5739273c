"""Masks, metrics, rivals and the harness that scores imputers."""
