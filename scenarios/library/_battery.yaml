version: 1
description: That inverter on a battery of 10 kWh
extends: _inverter.yaml
inverters:
  - name: inv
    dc: {devices: [{type: battery, name: battery, rating_w: 100e3, capacity_wh: 10e3, soc_pu: 0.5}]}
sensors:
  - {name: dc, inverter: inv, side: dc}
  - {name: battery, device: battery}
