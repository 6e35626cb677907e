# Section 4.2 of Choi et al. on the demo's anatomy: 100 runs for two totals, and all five emulators.
# The case holds their baseline outlets (Table 4). benchmarks/aortoiliac.py derives a baseline by their recipe.
seed: 1
solver: standin
models:
  high: ../../../case/solver.xml
  low: ../../../case/solver_0d.json
parameters:
  R_total: {scale: resistance, range: [0.7, 1.3], prior: uniform}
  C_total: {scale: capacitance, range: [0.7, 1.3], prior: uniform}
observations:                 # each variance is 5% of the value
  diastolic: {pressure: inlet, statistic: diastolic, value: 80 mmHg, std: 2 mmHg}
  systolic: {pressure: inlet, statistic: systolic, value: 120 mmHg, std: 2.45 mmHg}
  mean: {pressure: inlet, statistic: cuff_mean, value: 93.3 mmHg, std: 2.16 mmHg}
design:
  runs: 100
methods: [B, C, D, E, F]
