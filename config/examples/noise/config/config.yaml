# Section 2.3.1 of Choi et al.: the cheap model is the exact one plus white noise, which Method F's flow takes up.
seed: 1
models:
  high: hemocal.examples:analytical_high
  low: hemocal.examples:analytical_noisy
parameters:
  x1: {prior: normal, mean: 0, std: 0.3333}
  x2: {prior: normal, mean: 0, std: 0.3333}
observations:
  y: {value: 1.1297, std: 0.1}
design:
  runs: 200
methods: [A, F]
training: {flow_over: low}
