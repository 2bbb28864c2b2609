version: 1
description: A ramp of 2 Hz/s for 0.1 s leaves 0.2 Hz
extends: _feeder.yaml
events: [{type: frequency_ramp, at_s: 0.05, for_s: 0.1, rate_hz_per_s: -2}]
expect:
  - {signal: line.f_hz, from_s: 0.2, near: 49.8, within: 0.002}
