version: 1
description: An open line carries nothing, and its far end is dead
extends: _feeder.yaml
events: [{type: breaker, at_s: 0.1, line: line}]
expect:
  - {signal: line.ia_a, from_s: 0.115, near: 0, within: 0.001}
  - {signal: load.v_v, from_s: 0.115, max: 0.001}
