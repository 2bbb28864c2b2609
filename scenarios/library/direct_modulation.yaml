version: 1
description: An unloaded bridge gives a phase peak of m Vdc / 2
extends: _inverter.yaml
duration_s: 0.2
inverters: [{name: inv, control: modulation, filter: l}]
events:
  - {type: breaker, inverter: inv}
  - {type: setpoint, at_s: 0.05, inverter: inv, modulation_pu: 0.5}
expect:
  - {signal: bridge.va_v, stat: peak, from_s: 0.1, near: 200, within: 1}
