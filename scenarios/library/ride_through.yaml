version: 1
description: Below 0.45 pu an inverter stays for 0.16 s, and then trips
extends: _inverter.yaml
inverters: [{name: inv, protection: true}]
events: [{type: grid_sag, at_s: 0.1, for_s: 0.14, v_pu: 0.3}]
expect:
  - {event: trip, happens: false}
matrix:
  - {}
  - {events.0.for_s: 0.5, expect.0: {event: trip, cause: v_pu below, from_s: 0.26, until_s: 0.29}}
