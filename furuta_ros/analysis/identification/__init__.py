"""System identification: a recording in, the parameters of its rig out."""
