version: 1
description: PV and four kinds of storage on a 1500 V bus behind one VSG converter
network: hess_station.json
duration_s: 1.0

inverters:
  - name: converter
    bus: station
    rating_va: 500e3
    p_w: {uniform: [100e3, 400e3]}
    dc_v: 1500
    protection: true
    dc:
      devices:
        - {type: pv, name: pv, rating_w: 300e3, irradiance_w_m2: {uniform: [200, 1000]}}
        - {type: supercapacitor, name: supercap, rating_w: 300e3, capacity_wh: 500, soc_pu: {uniform: [0.5, 0.8]}}
        - {type: flywheel, name: flywheel, rating_w: 250e3, capacity_wh: 2500, soc_pu: {uniform: [0.5, 0.8]}, split_s: 0.5}
        - {type: battery, name: battery, rating_w: 300e3, capacity_wh: 600e3, soc_pu: {uniform: [0.3, 0.85]}, split_s: 3}
        - {type: fuel_cell, name: fuel_cell, rating_w: 150e3}
        - {type: electrolyser, name: electrolyser, rating_w: 150e3}
        - {type: hydrogen_tank, name: tank, capacity_kg: 50}

sensors:
  - {name: ac, inverter: converter, rate_hz: 10e3}
  - {name: dc, inverter: converter, side: dc, rate_hz: 10e3}
  - {name: pv, device: pv, rate_hz: 100}
  - {name: supercap, device: supercap, rate_hz: 100}
  - {name: flywheel, device: flywheel, rate_hz: 100}
  - {name: battery, device: battery, rate_hz: 100}
  - {name: fuel_cell, device: fuel_cell, rate_hz: 100}
  - {name: electrolyser, device: electrolyser, rate_hz: 100}

expect:
  - {signal: dc.vdc_v, near: 1500, within: 75}
