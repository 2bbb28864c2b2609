version: 1
description: A replay that the fault triggers blinds the relay, which trips only when the replay ends
extends: _feeder.yaml
duration_s: 0.6
relays: [{name: r, sensor: line, instantaneous_a: 1500}]
events: [{type: short_circuit, at_s: 0.15, bus: far, phases: ag}]
attacks:
  - {type: replay, sensor: line, after: short_circuit, for_s: 0.3, delay_s: 0.095, align: true}
expect:
  - {signal: line.ia_a, stat: peak, until_s: 0.449, max: 100}
  - {signal: line.ia_a, truth: true, stat: peak, until_s: 0.449, min: 2500}
  - {event: breaker, from_s: 0.45, until_s: 0.48}
