"""Per-column models behind one contract."""
