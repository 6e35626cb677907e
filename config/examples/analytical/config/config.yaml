# Section 3.1 of Choi et al.: one observation of two parameters, so the posterior lies along a curve.
seed: 1
models:
  high: hemocal.examples:analytical_high
  low: hemocal.examples:analytical_low
parameters:
  x1: {range: [-1, 1], prior: uniform}
  x2: {range: [-1, 1], prior: uniform}
observations:
  y: {value: 1.3547, std: 0.1}
design:
  runs: 100
methods: [A, B, C, D, E, F]
