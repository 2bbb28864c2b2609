version: 1
description: A blocked bridge carries nothing, and its 0.05 pu capacitor gives 5 kvar at 400 V
extends: _inverter.yaml
loads: [{scale: 0}]
inverters: [{name: inv, bridge: blocked}]
expect:
  - {signal: bridge.ia_a, near: 0, within: 0.001}
  - {signal: inv.q_var, near: 5e3, within: 50}
