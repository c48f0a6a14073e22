"""The packed path: trees by Gini or squared error on dense rows with whole counts, each row packed into one word."""
