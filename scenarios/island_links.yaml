version: 1
description: three_ders as an island, whose controller and operator rely on noisy links
extends: three_ders
duration_s: 4

start_open: [{switch: pcc}]
sensors:
  - {name: pcc, rate_hz: 1000, noise_pu: 0.002}
  - {name: grid, rate_hz: 1000, noise_pu: 0.002}
  - {name: bess1, rate_hz: 1000, noise_pu: 0.002}
  - {name: bess2, rate_hz: 1000, noise_pu: 0.002}
  - {name: solar, rate_hz: 1000, noise_pu: 0.002}
  # With these, the operator can estimate every bus.
  - {name: cable1, line: cable1, rate_hz: 1000, noise_pu: 0.002}
  - {name: cable2, line: cable2, rate_hz: 1000, noise_pu: 0.002}
  - {name: cable3, line: cable3, rate_hz: 1000, noise_pu: 0.002}
monitor: {}
events:
  - {type: load_step, at_s: {uniform: [0.5, 3.5]}, load: workshop, scale: {uniform: [0.5, 1.5]}}

expect:
  - {signal: pcc.f_hz, truth: true, near: 50, within: 0.2}
  - {alarm: any, happens: false}
