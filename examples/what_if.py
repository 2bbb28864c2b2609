"""Step a microgrid from code, and ask a fork what losing the grid would do."""

import gridtwin

twin = gridtwin.Twin("four_inverters", seed=1)
twin.advance(0.1)
print(f"import from the grid: {twin.read('pcc.p_w') / 1e3:.1f} kW")

what_if = twin.fork()
what_if.apply({"type": "breaker", "ext_grid": "grid"})
for name, future in (("connected", twin), ("islanded", what_if)):
    future.advance(0.5)
    f_hz, v_v = future.read(["pcc.f_hz", "pcc.v_v"], truth=True)
    print(f"{name}: {f_hz:.3f} Hz, {v_v:.1f} V")
