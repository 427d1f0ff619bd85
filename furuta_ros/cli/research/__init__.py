"""The commands for comparing results, and for taking policies and data elsewhere."""
