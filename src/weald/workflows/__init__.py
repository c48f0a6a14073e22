"""What the commands do, from a table that was read to a result. Nothing here parses options or prints."""
