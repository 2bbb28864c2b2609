version: 1
description: 200 kVA cannot carry 240 kW, so the controller sheds load and recovers
extends: three_ders
duration_s: 8
loads: [{scale: 1.1}]
events:
  - {type: island}
  - {type: trip, at_s: 3, inverter: bess2}
  - {type: trip, at_s: 3, inverter: solar}
expect:
  - {event: breaker, cause: load shedding, from_s: 3}
  - {signal: pcc.f_hz, stat: last, near: 50, within: 0.02}
