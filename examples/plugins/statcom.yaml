version: 1
description: A STATCOM holds its bus through a 2% sag of the grid, until it is derated
extends: four_inverters
inverters: []
loads: []
grids: [{impedance_scale: 1}]
statcoms:
  - {name: statcom, bus: site4, rating_va: 400e3, slope_pu: 0}
sensors:
  - {name: bus, device: statcom}
  - {name: control, device: statcom, side: internal}
events:
  - {type: grid_sag, at_s: 0.2, v_pu: 0.98}
  - {type: derate, device: statcom, at_s: 0.7, limit_pu: 0.1}
expect:
  - {signal: bus.q_var, until_s: 0.19, near: 0, within: 100}
  - {signal: bus.v_v, from_s: 0.4, until_s: 0.69, near: 394.3, within: 0.2}  # as at the start
  - {signal: control.iq_pu, from_s: 0.71, near: 0.1, within: 1e-6}
  - {signal: bus.q_var, from_s: 0.8, near: 39e3, within: 1e3}
