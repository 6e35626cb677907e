# Section 4.1 of Choi et al., on an inflow of our own: an RCR circuit, with an RC circuit as the cheap model.
# The observations are the pressures (mmHg) at Rp = Rd = 1000 and C = 5e-5, with the paper's variances.
seed: 1
models:
  high: hemocal.examples:windkessel_high
  low: hemocal.examples:windkessel_low
parameters:                          # CGS, log-uniform
  Rp: {range: [500, 1500]}
  Rd: {range: [500, 1500]}
  C: {range: [1.0e-5, 1.0e-4]}
observations:
  diastolic: {value: 102.33, std: 2.247}
  systolic: {value: 149.93, std: 2.720}
  mean: {value: 116.51, std: 2.415}
design:
  runs: 100
methods: [A, B, C, D, E, F]
