version: 1
description: A low-voltage feeder of three sections with PV and a battery, fed from 20 kV
network: pv_battery.json
duration_s: 1.0

loads:
  - {scale: {uniform: [0.4, 1.3]}}
inverters:
  - name: bess
    bus: node2
    rating_va: 100e3
    p_w: {uniform: [-50e3, 80e3]}
    protection: true
    dc:
      devices:
        - {type: battery, name: battery, rating_w: 120e3, capacity_wh: 200e3, soc_pu: {uniform: [0.3, 0.85]}}
  - name: solar
    bus: node3
    rating_va: 100e3
    control: grid_following
    p_w: 100e3  # so it delivers whatever the array gives
    protection: true
    dc:
      devices:
        - {type: pv, name: pv, rating_w: 100e3, irradiance_w_m2: {uniform: [100, 1000]}}

sensors:
  - {name: section1, line: section1}
  - {name: section2, line: section2}
  - {name: section3, line: section3}
  - {name: bess, inverter: bess}

expect:
  - {signal: section3.v_v, near: 400, within: 40}
