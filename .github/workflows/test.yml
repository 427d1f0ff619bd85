name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The Makefile installs Debian's packages, and Ubuntu has its Chromium only as a snap.
    container: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update -q && apt-get install -qy ca-certificates git make python3
      - uses: actions/checkout@v4
      - run: .ci/run

  # The steps of docs/install.md, on a packaged ROS.
  colcon:
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/furuta_ros
      - name: Install
        run: |
          apt-get update -q
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src --rosdistro jazzy -y
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install 'numpy<2' -r src/furuta_ros/requirements/base.txt
      - name: Build and test
        run: |
          source /opt/ros/jazzy/setup.bash
          source .venv/bin/activate
          colcon build
          source install/setup.bash
          colcon test
          colcon test-result --verbose
          ros2 launch furuta_ros sim.launch.py duration:=6 lockstep:=true
