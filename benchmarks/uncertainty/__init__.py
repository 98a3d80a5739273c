"""Measurements of intervals, multiple imputation, groups and detection limits."""
