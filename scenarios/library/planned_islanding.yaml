version: 1
description: A planned opening keeps within 0.1 Hz and 3%, well inside EN 50160's limits for islands
extends: three_ders
duration_s: 3
events: [{type: island, at_s: 0.1}]
expect:
  - {event: breaker, cause: planned islanding, until_s: 2.2}
  - {signal: pcc.f_hz, near: 50, within: 0.1}
  - {signal: pcc.v_v, near: 400, within: 12}
seeds: {count: 8, pass_rate_pu: 1}
