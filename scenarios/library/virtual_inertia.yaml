version: 1
description: A VSG answers a ramp with 2 H S / f times its slope, on top of its droop
extends: _inverter.yaml
duration_s: 3
inverters: [{name: inv, inertia_s: 5, droop_pu: 0.05}]
events: [{type: frequency_ramp, rate_hz_per_s: -0.25}]
expect:
  # 5 kW of inertia and, at 0.75 Hz low, 30 kW of droop.
  - {signal: inv.p_w, stat: last, near: 85e3, within: 1e3}
