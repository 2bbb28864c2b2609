version: 1
description: Delivering 50 kW, with 2.6% of losses at an EMF of 1.004, takes 0.71% of 10 kWh in 5 s
extends: _battery.yaml
duration_s: 5
expect:
  - {signal: battery.soc_pu, stat: last, near: 0.4929, within: 0.0001}
  - {signal: dc.vdc_v, near: 800, within: 0.1}
