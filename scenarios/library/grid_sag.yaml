version: 1
description: An impedance draws the square of the voltage that remains
extends: _feeder.yaml
events: [{type: grid_sag, at_s: 0.1, v_pu: 0.5}]
expect:
  - {signal: load.p_w, from_s: 0.15, near: 10e3, within: 10}
