version: 1
description: A 50% power step on hess_station, which the stores take over from fast to slow
extends: hess_station
duration_s: 30

inverters:
  - name: converter
    p_w: 150e3
    dc:
      devices:
        - {name: pv, irradiance_w_m2: 500}
sensors:
  - {name: ac, rate_hz: 2000}
  - {name: dc, rate_hz: 2000}
events:
  - {type: setpoint, at_s: 1, inverter: converter, p_w: 400e3}
expect:
  - {signal: dc.vdc_v, min: 1425, max: 1575}
