description: An inverter whose whole control is vsg_controller.py, through a load step and a sag
extends: four_inverters
duration_s: 2
step_s: 100e-6

inverters:
  - {name: inv1, control: modulation, p_w: 60e3, q_var: 20e3}
sensors:
  - {name: bus, inverter: inv1, rate_hz: 10e3, sampling: instant}
  - {name: bridge, inverter: inv1, side: bridge, rate_hz: 10e3, sampling: instant}
events:
  - {type: load_step, at_s: 0.2, scale: 1.5}
  - {type: phase_jump, at_s: 0.5, angle_deg: 5}
  - {type: grid_sag, at_s: 0.8, for_s: 0.1, v_pu: 0.7}

hil:
  role: plant
  rate_hz: 10e3
  # A current loop cannot do without answers, so a busy machine should fall behind the clock instead.
  grace_s: 0.5
  max_lag_s: 600
  udp: {}
  send: [bus.va_v, bus.vb_v, bus.vc_v, bridge.ia_a, bridge.ib_a, bridge.ic_a, bus.p_w, bus.q_var]
  receive: [inv1.ma_pu, inv1.mb_pu, inv1.mc_pu]
