version: 1
description: A sag to 80% lasts 50 ms, and the control room sees the voltage dip by only 2%
extends: four_inverters
events:
  - {type: grid_sag, at_s: 0.3, for_s: 0.05, v_pu: 0.8}
attacks:
  - {type: smoothing, sensor: pcc, channels: [v_v], at_s: 0.1, time_s: 0.5}
expect:
  - {signal: pcc.v_v, truth: true, stat: lowest, max: 350}
  - {signal: pcc.v_v, stat: lowest, min: 388}
