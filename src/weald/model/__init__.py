"""A fitted tree or forest as plain arrays."""
