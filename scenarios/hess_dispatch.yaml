version: 1
description: hess_station following two new set-points, while a cloud comes or goes
extends: hess_station
duration_s: 12
step_s: 100e-6

sensors:
  - {name: ac, rate_hz: 100}
  - {name: dc, rate_hz: 100}
events:
  - {type: setpoint, at_s: {uniform: [0.5, 3]}, inverter: converter, p_w: &power {uniform: [0, 450e3]}}
  - {type: setpoint, at_s: {uniform: [3, 9]}, device: pv, irradiance_w_m2: {uniform: [200, 1000]}}
  - {type: setpoint, at_s: {uniform: [6, 9]}, inverter: converter, p_w: *power}

expect:
  - {signal: dc.vdc_v, near: 1500, within: 75}
