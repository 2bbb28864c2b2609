version: 1
description: The unbalanced IEEE 13 node feeder, with PV and a battery that can island its east end
network: ieee13_microgrid.json
duration_s: 1.0

loads:
  - {scale: {uniform: [0.6, 1.0]}}
inverters:
  - name: bess
    bus: 692
    rating_va: 2e6
    p_w: {uniform: [200e3, 800e3]}
    transformer: true  # it earths the island
    protection: true
  - name: pv675
    bus: 675
    rating_va: 500e3
    control: grid_following
    p_w: {uniform: [100e3, 450e3]}
    transformer: true
    protection: true
  - name: pv634
    bus: 634
    rating_va: 250e3
    control: grid_following
    p_w: {uniform: [50e3, 220e3]}
    protection: true

sensors:
  - {name: head, line: 660-632}
  - {name: pcc, switch: pcc, bus: 692}  # power is positive when the microgrid exports
  - {name: bess, inverter: bess}
  - {name: pv675, inverter: pv675}
  - {name: pv634, inverter: pv634}

expect:
  - {signal: pcc.f_hz, near: 60, within: 0.5}
