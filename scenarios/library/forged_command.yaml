version: 1
description: A forged command really moves the inverter, and the controller wins it back afterwards
extends: three_ders
duration_s: 3
inverters: [{name: bess2, p_w: 20e3}]
attacks: [{type: forged_command, inverter: bess2, at_s: 0.2, until_s: 1.5, p_w: -60e3}]
expect:
  - {signal: bess2.p_w, from_s: 1.2, until_s: 1.5, near: -60e3, within: 1e3}
  - {signal: bess2.p_w, stat: last, near: 20e3, within: 500}
