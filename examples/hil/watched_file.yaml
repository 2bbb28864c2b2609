description: Names faults from a file that cycle_writer.py, or a simulator, rewrites each cycle
extends: pv_battery
duration_s: 3600

observers:
  - {model: pv_battery}

hil:
  role: monitor
  file: {path: cycle.csv, mode: rewrite}
