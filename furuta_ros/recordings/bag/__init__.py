"""The reader of rosbag2 bags, ROS's recordings of topics. It needs no ROS."""
