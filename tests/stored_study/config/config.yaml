seed: 1
solver: standin
models: {high: case/solver.xml, low: case/solver_0d.json}
parameters:
  R_total: {scale: resistance, range: [0.7, 1.4]}
  C_total: {scale: capacitance, range: [0.5, 2]}
observations:
  systolic: {pressure: inlet, statistic: max, value: 130 mmHg, std: 2.5 mmHg}
  diastolic: {pressure: inlet, statistic: min, value: 85 mmHg, std: 2.5 mmHg}
design: {runs: 3, max_runs: 4}
methods: [C]
sampler: {chains: 4, ess: 100, min_ess: 100, rhat: 1.1}
