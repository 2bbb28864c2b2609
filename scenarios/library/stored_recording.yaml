version: 1
description: A sag with an inverter gives the waveforms that were stored
extends: _inverter.yaml
duration_s: 0.1
sensors: [{name: line, rate_hz: 200}, {name: load, rate_hz: 200}, {name: inv, rate_hz: 200}, {name: bridge, rate_hz: 200}]
events: [{type: grid_sag, at_s: 0.02, for_s: 0.04, v_pu: 0.7, phases: a}]
expect:
  - {matches: stored_recording.parquet}
  - {signal: inv.v_v, stat: lowest, max: 380}
