version: 1
description: A sine of 326.6 V without its positive half has a mean of -326.6 V / pi
extends: _feeder.yaml
attacks:
  - {type: clipping, sensor: line, channels: [va_v]}
expect:
  - {signal: line.va_v, stat: mean, from_s: 0.1, until_s: 0.2995, near: -104, within: 0.5}
  - {signal: load.p_w, truth: true, near: 40e3, within: 1}
