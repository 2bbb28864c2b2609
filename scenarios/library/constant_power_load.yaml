version: 1
description: A constant-power load is unmoved by a 10% sag
extends: _feeder.yaml
loads: [{constant_power: true}]
events: [{type: grid_sag, at_s: 0.05, v_pu: 0.9}]
expect:
  - {signal: load.p_w, near: 40e3, within: 200, settles_by_s: 0.2}
