version: 1
description: A fault clears within half a cycle, at current zero, and the voltage returns
extends: _feeder.yaml
events:
  - {type: short_circuit, at_s: {uniform: [0.05, 0.07]}, until_s: 0.15, bus: far, phases: ag}
expect:
  - {signal: line.ia_a, stat: peak, from_s: 0.1, until_s: 0.15, min: 2500}
  - {signal: line.v_v, near: 400, within: 0.5, settles_by_s: 0.165}
seeds: 8
