version: 1
description: When one battery inverter is lost from an island, the other restores the frequency
extends: three_ders
duration_s: 6
loads: [{scale: 0.7}]
events: [{type: island}, {type: trip, at_s: 3, inverter: bess2}]
expect:
  - {signal: bess2.p_w, from_s: 3.1, near: 0, within: 1}
  - {signal: pcc.f_hz, from_s: 3, near: 50, within: 0.02, settles_by_s: 5}
