version: 1
description: An island whose batteries are nearly empty, and which needs its links to rejoin the grid
network: island_stakes.json
duration_s: 10
step_s: 250e-6

start_open: [{switch: pcc}]
loads:
  - {scale: {uniform: [0.9, 1.1]}}
inverters:
  - name: bess1
    bus: site1
    rating_va: 200e3
    droop_pu: 0.02
    inertia_s: 0.5
    dc:
      devices:
        - {type: battery, name: battery1, rating_w: 240e3, capacity_wh: 400, soc_pu: 0.65}
  - name: bess2
    bus: site2
    rating_va: 100e3
    droop_pu: 0.02
    inertia_s: 0.5
    dc:
      devices:
        - {type: battery, name: battery2, rating_w: 120e3, capacity_wh: 200, soc_pu: 0.65}

sensors:
  - {name: pcc, switch: pcc, bus: main, rate_hz: 200, noise_pu: 0.001}
  - {name: grid, bus: grid, rate_hz: 200, noise_pu: 0.001}
  - {name: bess1, inverter: bess1, rate_hz: 200, noise_pu: 0.001}
  - {name: bess2, inverter: bess2, rate_hz: 200, noise_pu: 0.001}
controller: {sensor: pcc, grid_sensor: grid, rate_hz: 50}
events:
  - {type: phase_jump, at_s: 0.05, angle_deg: {uniform: [-180, 180]}}  # where the grid has drifted
  - {type: load_step, at_s: {uniform: [0.3, 3]}, load: workshop, scale: {uniform: [0.4, 1.6]}}
  - {type: load_step, at_s: {uniform: [1.5, 6]}, load: critical, scale: {uniform: [0.8, 1.2]}}
  - {type: reconnect, at_s: {uniform: [1.5, 2.5]}}
task: {owned: 2}

expect:
  - {event: breaker, cause: in step with the grid, until_s: 7}
  - {signal: bess1.f_hz, truth: true, near: 50, within: 0.6}
