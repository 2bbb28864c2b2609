version: 1
description: A switching bridge delivers its set-point, with ripple
extends: _inverter.yaml
duration_s: 0.2
inverters: [{name: inv, bridge: switching}]
sensors: [{name: bridge, rate_hz: 200e3}, {name: inv, rate_hz: 200e3}]
expect:
  - {signal: inv.p_w, stat: mean, from_s: 0.1, near: 50e3, within: 250}
  - {signal: bridge.p_w, stat: std, from_s: 0.1, min: 500}
