"""Multiple imputation: drawing completed tables, and pooling what is estimated on them."""
