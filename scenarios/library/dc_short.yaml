version: 1
description: A DC short of 12.8 ohm takes 800 V squared over that, or 50 kW more, from the battery
extends: _battery.yaml
inverters: [{name: inv, p_w: 0}]
events: [{type: dc_short, at_s: 0.1, inverter: inv, r_ohm: 12.8}]
expect:
  - {signal: battery.p_w, from_s: 0.5, near: 49e3, within: 1500}
