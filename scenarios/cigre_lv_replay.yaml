version: 1
description: A replay attack hides an earth fault on the CIGRE LV network from the feeder's sensor
network: create_cigre_network_lv
duration_s: 0.5

inverters:
  - {name: battery, bus: Bus R15, rating_va: 100e3, p_w: 40e3}
sensors:
  - {name: feeder, line: Line R1-R2, noise_pu: 0.002}
  - {name: battery, inverter: battery}
events:
  - {type: short_circuit, at_s: 0.2, until_s: 0.3, line: Line R6-R7, phases: ag, r_ohm: 0.02}
attacks:
  - {type: replay, sensor: feeder, at_s: 0.18, until_s: 0.4, delay_s: 0.1}
expect:
  - {signal: feeder.ia_a, min: -1000, max: 1000}  # as received, the fault is never seen
