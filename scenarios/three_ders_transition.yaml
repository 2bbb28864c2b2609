version: 1
description: three_ders loses the grid, restores frequency and voltage, and rejoins in step
extends: three_ders
duration_s: 9

events:
  - {type: breaker, at_s: 0.5, until_s: 4, ext_grid: grid}
  - {type: reconnect, at_s: 4.5}
expect:
  - {signal: pcc.f_hz, from_s: 3.5, until_s: 4.5, min: 49.98, max: 50.02}
  - {signal: pcc.v_v, from_s: 3.5, until_s: 4.5, min: 396, max: 404}
