version: 1
description: A ramp of 10 kW/s adds 2 kW in 0.2 s
extends: _feeder.yaml
attacks:
  - {type: ramp, sensor: load, at_s: 0.1, channels: [p_w], per_s: 10e3}
expect:
  - {signal: load.p_w, stat: last, near: 42e3, within: 1}
  - {signal: load.p_w, truth: true, near: 40e3, within: 1}
