"""The page in the browser. It is fed with plain samples, and knows no ROS."""
