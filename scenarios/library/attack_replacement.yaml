version: 1
description: A given signal replaces the reading
extends: _feeder.yaml
attacks:
  - {type: replacement, sensor: load, at_s: 0.1, channels: [p_w], values: [3, -3]}
expect:
  - {signal: load.p_w, stat: rms, from_s: 0.1, near: 3, within: 0.001}
  - {signal: load.p_w, truth: true, near: 40e3, within: 1}
