version: 1
description: The bench on which the switches model learns; its recipe varies load, control and sensors
network: library/_feeder.json
duration_s: 0.32
step_s: 50e-6

inverters:
  - {name: inv, bus: 1, rating_va: 100e3, p_w: 50e3}
sensors:
  - {name: bench, inverter: inv, side: bridge, rate_hz: 20e3}
events:
  - {type: open_switch, at_s: 0.15, inverter: inv, switches: [a+]}

expect:
  - {signal: bench.ia_a, from_s: 0.2, max: 40}
