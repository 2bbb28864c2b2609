version: 1
description: The feeder with a 100 kVA inverter at its far end, whose rated peak current is 204 A
extends: _feeder.yaml
duration_s: 1.5
inverters:
  - {name: inv, bus: far, rating_va: 100e3, p_w: 50e3}
sensors:
  - {name: inv, inverter: inv}
  - {name: bridge, inverter: inv, side: bridge}
