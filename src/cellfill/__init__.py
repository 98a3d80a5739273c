"""Fill missing cells in tables."""
