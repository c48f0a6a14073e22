"""A baseline's splits, learners and held-out results."""
