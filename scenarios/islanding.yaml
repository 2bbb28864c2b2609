version: 1
description: The four inverters lose the grid, then share a load step by their droops
extends: four_inverters

loads: []
inverters:
  - {name: inv1, p_w: 36e3}
  - {name: inv2, p_w: 30e3}
  - {name: inv3, p_w: 24e3}
  - {name: inv4, p_w: 18e3}
sensors:
  - {name: inv1, inverter: inv1}
  - {name: inv4, inverter: inv4}
events:
  - {type: breaker, at_s: 0.2, ext_grid: grid}
  - {type: load_step, at_s: 0.6, load: common, scale: 2}
expect:
  - {signal: inv1.f_hz, from_s: 0.8, min: 49.5, max: 50}
  - {signal: inv1.v_v, from_s: 0.8, min: 380, max: 420}
