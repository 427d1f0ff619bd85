"""The commands that show a page in the browser."""
