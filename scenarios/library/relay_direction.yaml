version: 1
description: A relay that looks backwards ignores a fault ahead
extends: _unloaded.yaml
relays: [{name: r, sensor: line, instantaneous_a: 1500, direction: reverse}]
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: abc, r_ohm: 0}
expect:
  - {event: breaker, happens: false}
