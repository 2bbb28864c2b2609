version: 1
description: 5% on one voltage is 50 deviations, which both residual tests catch
extends: _watched.yaml
attacks: [{type: bias, sensor: pcc, at_s: 0.5, channels: [v_v], value_pu: 0.05}]
expect:
  - {alarm: any, until_s: 0.49, happens: false}
  - {alarm: chi_squared, from_s: 0.5, until_s: 0.6}
  - {alarm: residual, from_s: 0.5, until_s: 0.6}
seeds: 4
