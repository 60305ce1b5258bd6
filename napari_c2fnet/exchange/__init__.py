"""Labels in and out: one module a format."""
