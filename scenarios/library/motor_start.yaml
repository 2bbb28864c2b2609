version: 1
description: A locked rotor of 0.2133 ohm on a grid of 0.032 ohm draws 941 A at 348 V, and the motor ends at its 100 kW
network: _motor.json
duration_s: 3
motors: [{inertia_s: 1}]
sensors: [{name: pump, motor: pump}]
events: [{type: breaker, at_s: 0.1, motor: pump, state: closed}]
expect:
  - {signal: pump.i_positive_a, from_s: 0.14, until_s: 0.24, stat: mean, near: 941, within: 15}
  - {signal: pump.v_v, from_s: 0.14, until_s: 0.24, stat: mean, near: 348, within: 2}
  - {signal: pump.p_w, stat: last, near: 100e3, within: 1e3}
