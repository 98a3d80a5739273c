"""The gate: hide known cells, choose a candidate on them, and fit it on the whole table."""

from cellfill.gate.fitted import Event, Gate, fit_gate

__all__ = ["Event", "Gate", "fit_gate"]
