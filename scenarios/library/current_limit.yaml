version: 1
description: In a bolted fault the bridge stays within 10% of 1.2 pu, and recovers
extends: _inverter.yaml
events: [{type: short_circuit, at_s: 0.1, for_s: 0.15, bus: far, r_ohm: 0}]
expect:
  - {signal: bridge.ia_a, stat: peak, max: 269}
  - {signal: inv.p_w, near: 50e3, within: 2e3, settles_by_s: 1.2}
matrix: {inverters.inv.control: [vsg, droop, grid_following]}
