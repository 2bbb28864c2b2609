version: 1
description: A phase-phase fault draws 0.866 of the three-phase current, and none in the third phase
extends: _unloaded.yaml
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: bc, r_ohm: 0}
expect:
  - {signal: line.ib_a, stat: rms, from_s: 0.2, near: 2667, within: 27}
  - {signal: line.ia_a, near: 0, within: 0.1}
