"""The one loop that drives a single rig: its episodes, its guards and its parking."""
