version: 1
description: A grid-following inverter settles on both set-points in four time constants of 25 ms
extends: _inverter.yaml
inverters: [{name: inv, control: grid_following}]
events: [{type: setpoint, at_s: 0.1, inverter: inv, p_w: 80e3, q_var: -30e3}]
expect:
  - {signal: inv.p_w, near: 80e3, within: 800, settles_by_s: 0.22}
  - {signal: inv.q_var, near: -30e3, within: 800, settles_by_s: 0.22}
