# colcon runs this directly. For pip, setup.py runs it.
cmake_minimum_required(VERSION 3.22)
project(furuta_ros)

find_package(ament_cmake REQUIRED)
if(Python3_VERSION VERSION_LESS 3.11)
  message(FATAL_ERROR "furuta_ros needs Python 3.11 or later, as ROS 2 Jazzy has, but this ROS "
    "has Python ${Python3_VERSION}.")
endif()
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

# The ROS wheels' targets list include folders of the machine that built them, which CMake refuses.
function(drop_missing_include_folders)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  foreach(target IN LISTS targets)
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    set(present "")
    foreach(folder IN LISTS folders)
      if(EXISTS "${folder}")
        list(APPEND present "${folder}")
      endif()
    endforeach()
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${present}")
  endforeach()
endfunction()
cmake_language(DEFER CALL drop_missing_include_folders)

file(GLOB messages RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES std_msgs)

# rosidl installs a Python package of this name, with an empty __init__.py. Ours joins it.
# With FILES_MATCHING, colcon's --symlink-install would copy.
install(DIRECTORY furuta_ros/ DESTINATION "${PYTHON_INSTALL_DIR}/furuta_ros"
  PATTERN "*.so" EXCLUDE PATTERN "__pycache__" EXCLUDE PATTERN "msg" EXCLUDE)
install(DIRECTORY config firmware launch policies DESTINATION share/${PROJECT_NAME} OPTIONAL
  PATTERN "build" EXCLUDE PATTERN "__pycache__" EXCLUDE)
foreach(name furuta dashboard hardware_driver observation_builder policy recorder sac_learner
    sim_twin viewer)
  install(PROGRAMS launch/executable.py DESTINATION lib/${PROJECT_NAME} RENAME ${name})
endforeach()
install(PROGRAMS launch/executable.py DESTINATION bin RENAME furuta)

# A packaged `ros2` runs in the system's Python, and the launch files import what pip installed.
# So the package notes the virtual environment of its build, and the note outlasts later builds.
if(DEFINED ENV{VIRTUAL_ENV})
  file(GLOB site "$ENV{VIRTUAL_ENV}/lib/python*/site-packages")
  set(FURUTA_SITE_PACKAGES "${site}" CACHE PATH "Where pip put the requirements" FORCE)
endif()
if(FURUTA_SITE_PACKAGES)
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/virtual_env.txt" "${FURUTA_SITE_PACKAGES}")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/virtual_env.txt"
    DESTINATION "${PYTHON_INSTALL_DIR}/furuta_ros")
endif()

# The tests that need no AVR tools and no browser.
if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  foreach(part contract runner/test_episode_tracker.py runner/test_runner.py nodes/test_lockstep.py
      policy/test_arm_target.py sim/test_physics.py)
    get_filename_component(name "${part}" NAME_WE)
    ament_add_pytest_test(${name} "test/${part}" TIMEOUT 600
      WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endforeach()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
