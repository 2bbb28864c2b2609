version: 1
description: An observer names an open switch in biased data, and a replay then fails to hide it
extends: four_inverters
duration_s: 0.7

events:
  - {type: load_step, at_s: 0.08, scale: 1.2}
  - {type: open_switch, at_s: 0.3, inverter: inv2, switches: [a+]}
attacks:
  - {type: bias, sensor: pcc, at_s: 0.2, until_s: 0.45, channels: [p_w, q_var], value_pu: 0.05}
  - {type: replay, sensor: pcc, at_s: 0.5, delay_s: 0.5}
observers:
  - {model: fomads, sensor: pcc}

expect:
  - {verdict: healthy, until_s: 0.3}
  - {verdict: attack, until_s: 0.19, happens: false}
  - attack within 100 ms
  - inv2 a+ within 60 ms
  - {verdict: healthy, from_s: 0.36, happens: false}
