"""The inside of a model file: its arrays, and the proof that they are sound."""
