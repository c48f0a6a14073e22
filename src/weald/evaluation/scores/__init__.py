"""Metrics, their intervals, and thresholds for a budget."""
