version: 1
description: In a terminal fault, the exciter's ceiling sustains three times a generator's rated 341 A
network: case9
duration_s: 3
generators: [{td0_transient_s: 2}]
sensors: [{name: gen, gen: 0}]
events: [{type: short_circuit, at_s: 0.1, bus: 1, r_ohm: 0.01}]
expect:
  - {signal: gen.ia_a, from_s: 2, stat: rms, near: 1023, within: 15}
