"""A model as text, pictures and programs."""
