"""How a rig looks: its shapes, their URDF, and pictures of it."""
