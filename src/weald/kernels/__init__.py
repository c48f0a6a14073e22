"""Compiled code: ranking, split search, growing, pruning, traversal and SHAP."""
