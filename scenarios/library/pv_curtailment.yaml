version: 1
description: PV gives only what its inverter is told to deliver, and the filter's losses
extends: pv_battery
inverters:
  - {name: solar, p_w: 30e3, dc: {devices: [{name: pv, irradiance_w_m2: 900}]}}
sensors: [{name: pv, device: pv}]
expect:
  - {signal: pv.p_w, min: 30e3, max: 30.4e3}
seeds: 4
