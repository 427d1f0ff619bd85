"""Fine-tuning: training a policy further on a running rig."""
