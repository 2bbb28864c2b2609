version: 1
description: A 1% droop answers 0.1 Hz with 20% of the rating
extends: _inverter.yaml
events: [{type: frequency_ramp, at_s: 0.05, for_s: 0.1, rate_hz_per_s: -1}]
expect:
  - {signal: inv.p_w, from_s: 1.3, near: 70e3, within: 200}
matrix: {inverters.inv.control: [vsg, droop]}
