<?xml version="1.0"?>
<package format="3">
  <name>furuta_ros</name>
  <version>0.2.0</version>
  <description>Teach a rotary inverted (Furuta) pendulum to swing up and balance, in a MuJoCo twin and on a real rig.</description>
  <maintainer email="maintainers@furuta-ros.example">The furuta_ros authors</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>

  <depend>builtin_interfaces</depend>
  <depend>std_msgs</depend>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rmw_fastrtps_cpp</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ros2run</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>rqt_plot</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>

  <!-- The Python requirements go into a virtual environment, from requirements/. Ubuntu's builds
       are too old, and since 24.04 it refuses what rosdep would install with pip. -->
  <exec_depend>python3-venv</exec_depend>

  <!-- For furuta flash. It needs the compiler only for firmware that was edited. -->
  <exec_depend>avr-libc</exec_depend>
  <exec_depend>avrdude</exec_depend>
  <exec_depend>gcc-avr</exec_depend>

  <test_depend>ament_cmake_pytest</test_depend>
  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-pytest</test_depend>

  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
