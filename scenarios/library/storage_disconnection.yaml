version: 1
description: With its only store gone, an inverter can export nothing
extends: _battery.yaml
duration_s: 3
events: [{type: disconnect, at_s: 0.1, device: battery}]
expect:
  - {signal: inv.p_w, stat: mean, from_s: 2.5, near: 0, within: 500}
