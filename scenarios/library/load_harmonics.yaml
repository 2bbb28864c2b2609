version: 1
description: A load's 5th harmonic of 12 A meets 0.06 + j0.225 ohm beside its own 3.69 + j4.61 ohm, and makes 2.7 V
extends: _feeder.yaml
loads: [{harmonics: [{order: 5, i_pu: 0.2}]}]
expect:
  - {signal: load.va_h5_v, from_s: 0.1, near: 2.7, within: 0.05}
