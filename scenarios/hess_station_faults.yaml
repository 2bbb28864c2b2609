version: 1
description: hess_station in one of its ten conditions, F0 to F9
extends: hess_station
duration_s: 0.3

events:
  choice:
    - choice:  # F0
        - []
        - choice:
            - - {type: setpoint, at_s: &onset {uniform: [0.1, 0.12]}, device: pv, irradiance_w_m2: {uniform: [200, 1000]}}
            - - {type: setpoint, at_s: *onset, inverter: converter, p_w: {uniform: [100e3, 400e3]}}
    # F1 draws 0.5 to 5 times the rated power at 1500 V.
    - - {type: dc_short, at_s: *onset, inverter: converter, r_ohm: {log_uniform: [0.9, 9]}}
    - - {type: setpoint, device: battery, p_w: {uniform: [100e3, 250e3]}}  # F2
      - {type: disconnect, at_s: *onset, device: battery}
    - - {type: open_switch, at_s: *onset, inverter: converter, switches: {choice: [a+, a-, b+, b-, c+, c-]}}
    - - &sag {type: grid_sag, at_s: *onset, v_pu: {uniform: [0.2, 0.85]}}  # F4
    - - {<<: *sag, phases: {choice: [a, b, c, ab, bc, ca]}}
    - - &short  # F6
        type: short_circuit
        at_s: *onset
        line: line
        position_pu: {uniform: [0, 1]}
        r_ohm: {log_uniform: [0.01, 1]}
        phases: {choice: [ag, bg, cg]}
    - - {<<: *short, phases: {choice: [ab, bc, ca]}}
    - - {<<: *short, phases: {choice: [abg, bcg, cag]}}
    - - {<<: *short, phases: abc}

expect:
  - {signal: dc.vdc_v, until_s: 0.1, near: 1500, within: 75}
