# What do a policy's past frames, and randomisation in training, each add?
# furuta study examples/study.yaml --out runs/ablation
seeds: 0-2
fixed:
  config: robust
  steps: 122880
  curve_interval: 24576
vary:
  obs_history_len: [1, 4]
  domain_randomization: [true, false]
