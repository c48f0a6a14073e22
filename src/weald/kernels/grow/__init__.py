"""From a matrix to trees: rank, draw a sample, and split node after node."""
