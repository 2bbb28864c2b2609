version: 1
description: A delayed link shows a sag 0.1 s late
extends: _feeder.yaml
events: [{type: grid_sag, at_s: 0.1, v_pu: 0.5}]
attacks:
  - {type: delay, sensor: load, at_s: 0.05, delay_s: 0.1}
expect:
  - {signal: load.p_w, until_s: 0.2, near: 40e3, within: 1}
  - {signal: load.p_w, from_s: 0.22, near: 10e3, within: 10}
