version: 1
description: Four virtual oscillators lose the grid, then share a load step by their ratings
extends: islanding
inverters:
  - {name: inv1, control: virtual_oscillator}
  - {name: inv2, control: virtual_oscillator}
  - {name: inv3, control: virtual_oscillator}
  - {name: inv4, control: virtual_oscillator, attraction_per_s: 20}
expect:
  - {signal: inv1.p_w, until_s: 0.19, near: 36e3, within: 100}
  - {signal: inv1.f_hz, from_s: 0.8, min: 49.5, max: 50}
  - {signal: inv1.v_v, from_s: 0.8, min: 380, max: 420}
