version: 1
description: Integral dispatch reaches its target although a third of all packets is lost
extends: three_ders
duration_s: 4
controller: {p_w: -30e3, jitter_s: 0.03, loss_pu: 0.3}
sensors: [{name: pcc, delay_s: 0.02, jitter_s: 0.02, loss_pu: 0.3}]
events: [{type: load_step, at_s: 0.2, load: critical, scale: 1.3}]
expect:
  - {signal: pcc.p_w, truth: true, near: -30e3, within: 1e3, settles_by_s: 2.5}
seeds: 4
