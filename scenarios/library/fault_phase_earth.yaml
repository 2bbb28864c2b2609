version: 1
description: An earth fault draws 3 E / |2 Z1 + Z0|
extends: _unloaded.yaml
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: ag, r_ohm: 0}
expect:
  - {signal: line.ia_a, stat: rms, from_s: 0.2, near: 2059, within: 21}
