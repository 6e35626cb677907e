# Section 3.2 of Choi et al.: the posterior sits in a narrow well at (2.20, 1.57), which few runs fall into.
seed: 1
models:
  high: hemocal.examples:michalewicz_high
  low: hemocal.examples:michalewicz_low
parameters:
  x1: {range: [0, 3.141592653589793], prior: uniform}
  x2: {range: [0, 3.141592653589793], prior: uniform}
observations:
  y: {value: -1.8133, std: 0.05}   # the paper prints it without its sign
design:
  runs: 100
methods: [A, B, C, D, E, F]
