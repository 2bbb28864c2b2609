version: 1
description: When the grid's frequency falls 0.2%, a 4% droop adds 5% of a generator's 203.75 MVA
network: case9
duration_s: 12
sensors: [{name: gen, gen: 0, rate_hz: 100}]
events: [{type: frequency_ramp, at_s: 0.1, for_s: 1, rate_hz_per_s: -0.12}]
expect:
  - {signal: gen.p_w, stat: last, near: 173.2e6, within: 1e6}
