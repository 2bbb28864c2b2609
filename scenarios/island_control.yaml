version: 1
description: four_inverters as an island, with a sensor on each inverter and a load step
extends: four_inverters

start_open: [{ext_grid: grid}]
grids: []
loads:
  - {scale: {uniform: [0.5, 1.1]}}
  - {sgen: solar, scale: {uniform: [0.4, 1.6]}}
sensors:
  - {name: pcc, ext_grid: null, bus: pcc, rate_hz: 1000}
  - {name: inv1, inverter: inv1, rate_hz: 1000, noise_pu: 0.002}
  - {name: inv2, inverter: inv2, rate_hz: 1000, noise_pu: 0.002}
  - {name: inv3, inverter: inv3, rate_hz: 1000, noise_pu: 0.002}
  - {name: inv4, inverter: inv4, rate_hz: 1000, noise_pu: 0.002}
events:
  - {type: load_step, at_s: {uniform: [0.2, 0.7]}, load: common, scale: {uniform: [0.2, 2]}}

expect:
  - {signal: inv1.f_hz, near: 50, within: 0.5}
