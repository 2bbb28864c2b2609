version: 1
description: Four VSG inverters on their own cables at 400 V, with random dispatch and load
network: four_inverters.json
duration_s: 1.0

grids:
  - {impedance_scale: {uniform: [0.7, 1.4]}}
loads:
  - {scale: {uniform: [0.4, 1.6]}}
  - {sgen: solar, scale: {uniform: [0.4, 1.6]}}

# Each inverter is dispatched on its own, within 60% of half its rating.
inverters:
  - {name: inv1, bus: site1, rating_va: 120e3, p_w: {uniform: [24e3, 96e3]}}
  - {name: inv2, bus: site2, rating_va: 100e3, p_w: {uniform: [20e3, 80e3]}}
  - {name: inv3, bus: site3, rating_va: 80e3, p_w: {uniform: [16e3, 64e3]}}
  - {name: inv4, bus: site4, rating_va: 60e3, p_w: {uniform: [12e3, 48e3]}}

sensors:
  - name: pcc
    ext_grid: grid  # power is positive when the microgrid imports
    rate_hz: 2000
    noise_pu: 0.002
    full_scale: {ia_a: 735, ib_a: 735, ic_a: 735, p_w: 360e3, q_var: 360e3}

expect:
  - {signal: pcc.v_v, near: 400, within: 5}
