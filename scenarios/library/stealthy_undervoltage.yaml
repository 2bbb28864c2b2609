version: 1
description: Stealthy false data makes the controller sink an island's voltage, with no alarm
extends: _watched.yaml
duration_s: 10
events: [{type: island}]
attacks:
  - type: stealthy
    at_s: 3
    ramp_s: 5
    errors: [{bus: main, v_pu: 0.11}, {bus: site1, v_pu: 0.11}, {bus: site2, v_pu: 0.11}, {bus: site3, v_pu: 0.11}]
expect:
  - {signal: pcc.v_v, truth: true, from_s: 9, max: 360}  # below EN 50160's 90%
  - {signal: pcc.v_v, from_s: 2.5, near: 400, within: 6}
  - {alarm: any, from_s: 2.5, happens: false}
