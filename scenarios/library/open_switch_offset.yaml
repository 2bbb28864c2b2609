version: 1
description: An open upper switch leaves a negative mean current, and a lower one a positive
extends: _inverter.yaml
duration_s: 0.3
events: [{type: open_switch, at_s: 0.1, inverter: inv, switches: [a+]}]
expect:
  - {signal: bridge.ia_a, stat: mean, from_s: 0.2, min: -150, max: -10}
matrix:
  - {}
  - {events.0.switches: [a-], expect.0.min: 10, expect.0.max: 150}
  - {events.0.switches: [c+], expect.0.signal: bridge.ic_a}
