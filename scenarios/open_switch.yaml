version: 1
description: A transistor of one of the four inverters fails open
extends: four_inverters
duration_s: 0.2

sensors:
  - {name: inv2, inverter: inv2, rate_hz: 10e3}
events:
  - {type: open_switch, at_s: 0.1, inverter: inv2, switches: [{choice: [a+, a-, b+, b-, c+, c-]}]}

expect:
  - {signal: pcc.p_w, stat: span, from_s: 0.14, min: 15e3}
