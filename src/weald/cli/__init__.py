"""The weald command."""
