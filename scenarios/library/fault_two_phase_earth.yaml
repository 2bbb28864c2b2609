version: 1
description: A two-phase earth fault puts the negative and zero sequence in parallel
extends: _unloaded.yaml
events:
  - {type: short_circuit, at_s: 0.05, bus: far, phases: bcg, r_ohm: 0}
expect:
  - {signal: line.ib_a, stat: rms, from_s: 0.2, near: 2884, within: 29}
  - {signal: line.ic_a, stat: rms, from_s: 0.2, near: 2663, within: 27}
