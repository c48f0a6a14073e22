"""The honest baseline: splits, leak audit, metrics and thresholds. Returns data and prints nothing."""
