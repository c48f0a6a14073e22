"""Learn a few rules that alert within a false-positive budget; docs/rules.md has the method."""
