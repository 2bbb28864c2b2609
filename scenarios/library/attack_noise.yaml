version: 1
description: Noise has the deviation asked for, within three standard errors
extends: _feeder.yaml
attacks:
  - {type: noise, sensor: load, channels: [p_w], std: 1e3}
expect:
  - {signal: load.p_w, stat: std, near: 1e3, within: 90}
  - {signal: load.p_w, truth: true, near: 40e3, within: 1}
