version: 1
description: On a stiff grid, a 5% Q-V droop answers a 2% sag with 40% of the rating
extends: _inverter.yaml
duration_s: 3
grids: [{s_sc_va: 1e9}]
inverters: [{name: inv, bus: near}]
events: [{type: grid_sag, at_s: 0.1, v_pu: 0.98}]
expect:
  - {signal: inv.q_var, stat: last, near: 40e3, within: 400}
