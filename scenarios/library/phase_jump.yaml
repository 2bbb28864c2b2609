version: 1
description: When the grid falls back a VSG leads it and gives more power, then returns to its set-point
extends: _inverter.yaml
events: [{type: phase_jump, at_s: 0.1, angle_deg: -8}]
expect:
  - {signal: inv.p_w, stat: mean, from_s: 0.11, until_s: 0.13, min: 65e3}
  - {signal: inv.p_w, near: 50e3, within: 1e3, settles_by_s: 1}
