version: 1
description: three_ders with noisy meters on every cable, so that its state can be estimated
extends: three_ders
monitor: {}
sensors:
  - {name: cable1, line: cable1, noise_pu: 0.002}
  - {name: cable2, line: cable2, noise_pu: 0.002}
  - {name: cable3, line: cable3, noise_pu: 0.002}
