"""The refined forest: several sums of trees, blended by how well they answer rows that they did not see.

Arrays here have a row of the table in each position of their last axis. No sum of floats goes through BLAS unless
it is exact, because BLAS adds in another order on other threads.
"""
