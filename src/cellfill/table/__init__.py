"""Typed columns to one float matrix and back, with the rules that fills must keep."""
