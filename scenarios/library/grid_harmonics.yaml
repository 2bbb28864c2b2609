version: 1
description: With no load, a 5th harmonic of 4% and a 7th of 3% reach the bus whole, as a THD of 5%
extends: _unloaded.yaml
grids: [{harmonics: [{order: 5, v_pu: 0.04}, {order: 7, v_pu: 0.03}]}]
expect:
  - {signal: load.va_h5_v, from_s: 0.1, near: 9.238, within: 0.02}
  - {signal: load.va_thd_pu, from_s: 0.1, near: 0.05, within: 1e-4}
