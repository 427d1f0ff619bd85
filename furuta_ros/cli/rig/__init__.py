"""The commands that talk to a board, or stand in for one."""
