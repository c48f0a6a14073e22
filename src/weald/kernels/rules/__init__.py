"""Search for the tests of a rule list."""
