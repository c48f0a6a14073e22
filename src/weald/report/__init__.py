"""A baseline's result, for the terminal and as a page."""
