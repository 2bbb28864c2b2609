version: 1
description: pv_battery with one of 30 line faults or 12 open-switch faults
extends: pv_battery
duration_s: 0.3

events:
  - choice:
      - type: short_circuit
        at_s: {uniform: [0.1, 0.12]}
        line: {choice: [section1, section2, section3]}
        position_pu: {uniform: [0.05, 0.95]}
        phases: {choice: [ag, bg, cg, ab, bc, ca, abg, bcg, cag, abc]}
        r_ohm: {log_uniform: [0.01, 1]}
      - type: open_switch
        at_s: {uniform: [0.1, 0.12]}
        inverter: bess
        switches: {choice: [a+, a-, b+, b-, c+, c-, a+ a-, a+ b-, b+ b-, b+ c-, c+ c-, c+ a-]}

expect:
  - {signal: section3.v_v, until_s: 0.1, near: 400, within: 40}
