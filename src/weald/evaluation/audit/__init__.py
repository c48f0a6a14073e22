"""What the values show of ids, leaks and repeated rows."""
