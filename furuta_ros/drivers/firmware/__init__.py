"""The host's side of our own firmware: its protocol, and the program that runs on the board."""
