version: 1
description: Two battery inverters and a PV inverter under a central controller
network: three_ders.json
duration_s: 1.0

loads:
  - {scale: {uniform: [0.7, 1.1]}}
inverters:
  - name: bess1
    bus: site1
    rating_va: 200e3
    p_w: {uniform: [20e3, 80e3]}
    transformer: true  # it earths the island
    protection: true
    dc:
      devices:
        - {type: battery, name: battery1, rating_w: 240e3, capacity_wh: 400e3, soc_pu: {uniform: [0.4, 0.8]}}
  - name: bess2
    bus: site2
    rating_va: 100e3
    p_w: {uniform: [10e3, 40e3]}
    protection: true
    dc:
      devices:
        - {type: battery, name: battery2, rating_w: 120e3, capacity_wh: 200e3, soc_pu: {uniform: [0.4, 0.8]}}
  - name: solar
    bus: site3
    rating_va: 100e3
    control: grid_following
    p_w: 100e3  # so it delivers whatever the array gives
    protection: true
    dc:
      devices:
        - {type: pv, name: pv, rating_w: 100e3, irradiance_w_m2: {uniform: [200, 900]}}

sensors:
  - {name: pcc, switch: pcc, bus: main}  # power is positive when the microgrid exports
  - {name: grid, bus: grid}
  - {name: bess1, inverter: bess1}
  - {name: bess2, inverter: bess2}
  - {name: solar, inverter: solar}

controller:
  sensor: pcc
  grid_sensor: grid
  shed: [{load: comfort}, {load: workshop}]

expect:
  - {signal: pcc.f_hz, near: 50, within: 0.5}
