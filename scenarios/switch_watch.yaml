version: 1
description: four_inverters with a sensor on each inverter, a load step, and mostly an open switch
extends: four_inverters
duration_s: 0.4

sensors:
  - {name: pcc, rate_hz: 1000}
  - {name: inv1, inverter: inv1, rate_hz: 1000, noise_pu: 0.002}
  - {name: inv2, inverter: inv2, rate_hz: 1000, noise_pu: 0.002}
  - {name: inv3, inverter: inv3, rate_hz: 1000, noise_pu: 0.002}
  - {name: inv4, inverter: inv4, rate_hz: 1000, noise_pu: 0.002}
events:
  choice:
    - - &step {type: load_step, at_s: {uniform: [0.03, 0.3]}, scale: {uniform: [0.7, 1.3]}}
    - &faulted
      - *step
      - type: open_switch
        at_s: {uniform: [0.05, 0.25]}
        inverter: {choice: [inv1, inv2, inv3, inv4]}
        switches: {choice: [a+, a-, b+, b-, c+, c-]}
    - *faulted
    - *faulted

expect:
  - {signal: pcc.v_v, until_s: 0.03, near: 400, within: 10}
