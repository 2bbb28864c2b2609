description: An inverter whose whole control is vsg.fmu, through a load step, a phase jump and a sag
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

fmus:
  - file: vsg.fmu
    interval_s: 100e-6
    parameters: {rating_va: 120e3, inertia_s: 1}
    inputs:
      {va: bus.va_v, vb: bus.vb_v, vc: bus.vc_v, p: bus.p_w, q: bus.q_var,
       ia: bridge.ia_a, ib: bridge.ib_a, ic: bridge.ic_a}
    outputs: {ma: inv1.ma_pu, mb: inv1.mb_pu, mc: inv1.mc_pu}
