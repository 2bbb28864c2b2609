version: 1
description: A grid of 0.024 + j0.032 ohm, a line of 0.036 + j0.013 ohm (4 times that to earth), and a load
network: _feeder.json
duration_s: 0.3
sensors:
  - {name: line, line: line}
  - {name: load, load: load}
