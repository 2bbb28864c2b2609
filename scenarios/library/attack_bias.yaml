version: 1
description: A bias moves the reading and not the plant
extends: _feeder.yaml
attacks:
  - {type: bias, sensor: load, at_s: 0.1, channels: [p_w], value: 5e3}
expect:
  - {signal: load.p_w, from_s: 0.1, near: 45e3, within: 1}
  - {signal: load.p_w, truth: true, near: 40e3, within: 1}
