version: 1
description: IEC 60255 gives 0.2 x 0.14 s / (7.7^0.02 - 1), or 0.672 s
extends: _unloaded.yaml
duration_s: 1
relays: [{name: r, sensor: line, pickup_a: 400, tms: 0.2}]
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: abc, r_ohm: 0}
expect:
  - {event: breaker, cause: inverse time, from_s: 0.709, until_s: 0.735}
