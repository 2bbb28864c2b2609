version: 1
description: Every control is stable from a short-circuit ratio of 2 to 50
extends: _inverter.yaml
duration_s: 2
grids: [{s_sc_va: 200e3, rx: 0.2}]
events: [{type: setpoint, at_s: 0.1, inverter: inv, p_w: 70e3}]
expect:
  - {signal: inv.p_w, near: 70e3, within: 700, settles_by_s: 1.5}
matrix:
  inverters.inv.control: [vsg, droop, grid_following]
  grids.0.s_sc_va: [200e3, 5e6]
