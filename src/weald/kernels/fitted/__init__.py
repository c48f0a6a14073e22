"""What is done with fitted trees: predict, explain, prune."""
