version: 1
description: A denied link holds its last value, whatever happens
extends: _feeder.yaml
events: [{type: grid_sag, at_s: 0.1, v_pu: 0.5}]
attacks:
  - {type: denial, sensor: load, at_s: 0.05}
expect:
  - {signal: load.p_w, near: 40e3, within: 1}
  - {signal: load.p_w, truth: true, stat: last, near: 10e3, within: 10}
