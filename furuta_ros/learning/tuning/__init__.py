"""`furuta tune`: from a freshly wired rig to a policy of its own, with no ROS."""
