version: 1
description: A load of twice the size draws twice the power, less 2 x 1.8% for the voltage that it loses
extends: _feeder.yaml
events: [{type: load_step, at_s: 0.1, load: load, scale: 2}]
expect:
  - {signal: load.p_w, until_s: 0.1, near: 40e3, within: 1}
  - {signal: load.p_w, from_s: 0.15, near: 77.2e3, within: 300}
