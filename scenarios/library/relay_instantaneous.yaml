version: 1
description: An instantaneous element trips within a cycle
extends: _unloaded.yaml
relays: [{name: r, sensor: line, instantaneous_a: 1500}]
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: bc, r_ohm: 0}
expect:
  - {event: breaker, cause: instantaneous, until_s: 0.07}
  - {signal: line.ib_a, from_s: 0.09, near: 0, within: 0.01}
