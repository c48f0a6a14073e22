"""From encoded rows and settings to trees."""
