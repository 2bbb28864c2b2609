version: 1
description: A fault along the line sees that share of its impedance
extends: _unloaded.yaml
events:
  - {type: short_circuit, at_s: 0.05, line: line, phases: abc, r_ohm: 0}
expect:
  - {signal: line.ia_a, stat: rms, from_s: 0.2, near: 4053, within: 41}
matrix:
  - {events.0.position_pu: 0.1, expect.0.near: 5340}
  - {events.0.position_pu: 0.5, expect.0.near: 4053}
  - {events.0.position_pu: 0.9, expect.0.near: 3237}
