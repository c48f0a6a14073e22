"""Trees and their partitions, drawn."""
