version: 1
description: campus starts its pump and suffers a short circuit, and may lose its grid before or after
extends: campus
duration_s: 6

events:
  - {type: breaker, at_s: {uniform: [0.1, 2]}, motor: pump, state: closed}
  - choice:
      - {type: reconnect}  # it stays connected
      - {type: island, at_s: {uniform: [0.1, 1]}}
  - {type: breaker, at_s: {uniform: [0.1, 2]}, ext_grid: grid, state: {choice: [closed, open]}}
  - choice:
      - type: short_circuit  # on the overhead feeder, where it passes or lasts
        bus: {choice: [tee, wells_hv]}
        at_s: {uniform: [0.1, 2]}
        for_s: {choice: [{uniform: [0.05, 0.15]}, 10]}
        phases: &phases {choice: [ag, bg, cg, ab, bc, ca, abg, bcg, cag, abc]}
        r_ohm: {log_uniform: [0.1, 20]}
      - type: short_circuit  # in a building, whose own breaker clears it
        bus: {choice: [halls, works]}
        at_s: {uniform: [0.1, 2]}
        for_s: {uniform: [0.05, 0.15]}
        phases: *phases
        r_ohm: {log_uniform: [0.001, 0.1]}

expect:
  - {signal: solar.v_positive_v, from_s: 5.5, near: 231, within: 23}
