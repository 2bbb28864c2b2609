version: 1
description: The feeder on which the short_circuits model learns; its recipe varies source, earthing and sensors
network: library/_feeder.json
duration_s: 0.3

sensors:
  - {name: relay, ext_grid: grid, rate_hz: 4000}
events:
  - {type: short_circuit, at_s: 0.1, until_s: 0.2, bus: far, phases: bcg, r_ohm: 0.05}

expect:
  - {signal: relay.v_v, from_s: 0.25, near: 400, within: 5}
