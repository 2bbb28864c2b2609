version: 1
description: One of twelve open-switch faults in three_ders, connected, islanded or in between
extends: three_ders
duration_s: 0.6

events:
  - choice:
      - {type: reconnect}
      - {type: island}
      - {type: breaker, at_s: {uniform: [0, 0.3]}, ext_grid: grid}
  - type: open_switch
    at_s: {uniform: [0.3, 0.32]}
    inverter: bess2
    switches: {choice: [a+, a-, b+, b-, c+, c-, a+ a-, a+ b-, b+ b-, b+ c-, c+ c-, c+ a-]}

expect:
  - {signal: bess2.p_w, stat: span, from_s: 0.35, min: 5e3}
