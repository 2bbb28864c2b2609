version: 1
description: Scaling multiplies the reading
extends: _feeder.yaml
attacks:
  - {type: scaling, sensor: load, at_s: 0.1, factor: 0.8}
expect:
  - {signal: load.p_w, from_s: 0.1, near: 32e3, within: 1}
  - {signal: load.p_w, truth: true, near: 40e3, within: 1}
