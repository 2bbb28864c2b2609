version: 1
description: An earth-fault element sees a fault to earth, and no other
extends: _unloaded.yaml
relays: [{name: r, sensor: line, earth_pickup_a: 50, earth_tms: 0.05}]
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: ag, r_ohm: 0}
expect:
  - {event: breaker, cause: earth fault}
matrix:
  - {}
  - {events.0.phases: bc, expect.0.happens: false}
