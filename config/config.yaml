# The demo: an idealised aorto-iliac bifurcation. README.md in this folder explains every key.
seed: 1
solver: standin               # a 0D imitation of the 3D solver; svmultiphysics is the real one
models:
  high: case/solver.xml
  low: case/solver_0d.json
parameters:                   # factors on the values in the model files
  R_right: {scale: resistance, outlets: [cap_right_iliac], range: [0.7, 1.4]}
  R_left: {scale: resistance, outlets: [cap_left_iliac], range: [0.7, 1.4]}
  C_total: {scale: capacitance, range: [0.5, 2]}
observations:
  systolic: {pressure: inlet, statistic: max, value: 130 mmHg, std: 2.5 mmHg}
  diastolic: {pressure: inlet, statistic: min, value: 85 mmHg, std: 2.5 mmHg}
  right: {flow_fraction: [cap_right_iliac], value: 0.45, std: 0.02}
predictions:
  drop: {gradient: [inlet, cap_right_iliac], statistic: mean, threshold: 5 mmHg}
design:
  runs: 2                     # space-filling 3D runs
  max_runs: 5                 # the budget, for adaptive rounds and a confirming run
methods: [low]                # beside `auto`: the 0D model alone, to show what the 3D runs change
