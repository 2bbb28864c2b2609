version: 1
description: An 11 kV campus with a diesel set, a battery, PV, motors, harmonics and graded protection
network: campus.json
duration_s: 5
step_s: 100e-6

grids:
  - s_sc_va: {uniform: [30e6, 50e6]}
    unbalance_pu: {uniform: [0, 0.005]}
    harmonics: [{order: 5, v_pu: {uniform: [0, 0.015]}}, {order: 7, v_pu: {uniform: [0, 0.01]}}]
loads:
  - {scale: {uniform: [0.7, 1.1]}}
  - load: critical  # computers and lighting
    harmonics: [{order: 3, i_pu: 0.1, angle_deg: 180}, {order: 5, i_pu: 0.06}, {order: 7, i_pu: 0.03, angle_deg: 180}]
rectifiers:
  - {load: drive}
generators:
  - {gen: diesel, inertia_s: 2, governor_s: 0.2}
motors:
  - {motor: chiller, inertia_s: 0.6}
  - {motor: pump, inertia_s: {uniform: [0.2, 0.4]}}

inverters:
  - name: bess
    bus: main
    rating_va: 1e6
    p_w: {uniform: [-100e3, 300e3]}
    filter: lcl
    transformer: true
    protection:
      - {of: v_pu, below: 0.45, for_s: 2}  # it outlasts the slowest relay
      - {of: v_pu, above: 1.2, for_s: 1}
      - {of: df_hz, below: -3.5, for_s: 0.5}
      - {of: df_hz, above: 2.5, for_s: 0.5}
    dc:
      devices:
        - {type: battery, name: battery, rating_w: 1.2e6, capacity_wh: 2e6, soc_pu: {uniform: [0.4, 0.8]}}
  - name: solar
    bus: halls
    rating_va: 400e3
    control: grid_following
    p_w: 400e3  # so it delivers whatever the array gives
    # The campus islands on purpose, so the PV does not probe for an island.
    grid_code: {category: 3, volt_var: true, volt_watt: true, reactive_current_gain: 2, anti_islanding: false}
    dc:
      devices:
        - {type: pv, name: pv, rating_w: 360e3, irradiance_w_m2: {uniform: [200, 1000]}}

sensors:
  - name: pcc  # power is positive when the campus exports
    switch: pcc
    bus: main
    noise_pu: 0.001
    voltage: &errors {gain_error_pu: {uniform: [-0.003, 0.003]}, phase_error_deg: {uniform: [-0.2, 0.2]}}
    current: *errors
  - {name: bess, inverter: bess, noise_pu: 0.001, current: &probe {offset_pu: {uniform: [-0.003, 0.003]}, saturation_pu: 2}}
  - {name: solar, inverter: solar, noise_pu: 0.001, current: *probe}
  - {name: diesel, gen: diesel, rate_hz: 1000}
  - {name: feeder, line: overhead, rate_hz: 1000}
  - {name: grid, bus: grid, rate_hz: 1000}

controller:
  sensor: pcc
  grid_sensor: grid
  shed: [{load: comfort}, {load: workshop}]
relays:
  - {name: incomer, sensor: pcc, curve: ieee_very, pickup_a: 200, tms: 0.7}
  - name: recloser
    sensor: feeder
    curve: ieee_very
    pickup_a: 100
    tms: 0.2
    inrush_restraint_pu: 0.15
    reclosing: {dead_s: [0.3, 0.5], fast_tms: 0.02}
  - name: backup  # an island gives too little current for the recloser's slow curve
    sensor: feeder
    stages: [{of: v_pu, below: 0.8, for_s: 0.3}]
  - name: diesel
    sensor: diesel
    stages:
      - {of: df_hz, below: -3.5, for_s: 0.5}
      - {of: df_hz, above: 3.5, for_s: 0.5}
      - {of: v_pu, below: 0.5, for_s: 2}
fuses:
  - {name: spur, line: spur, rating_a: 25}

expect:
  - {signal: pcc.f_hz, near: 50, within: 0.5}
