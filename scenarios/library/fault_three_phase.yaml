version: 1
description: A three-phase fault draws E / |Z1|
extends: _unloaded.yaml
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: abc, r_ohm: 0}
expect:
  - {signal: line.ia_a, stat: rms, from_s: 0.2, near: 3079, within: 31}
  - {signal: load.v_v, from_s: 0.06, max: 1}
