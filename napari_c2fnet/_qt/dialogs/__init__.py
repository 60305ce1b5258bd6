"""Windows that open from the panel."""
