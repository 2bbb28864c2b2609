# Zensical's settings, which make_site.py completes.
site_name: gridtwin
use_directory_urls: false
theme:
  font: false # or each page would ask Google for one
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, slugify: {object: pymdownx.slugs.slugify, kwds: {case: lower}}} # as on GitHub

# A page that is not listed here comes last in its folder's section.
nav:
  - Home:
      - Overview: index.md
      - CHANGELOG.md
  - Tutorials:
      - tutorials/stepping.md
      - tutorials/agents.md
      - tutorials/suite.md
      - tutorials/controller.md
  - Studies:
      - Simulating:
          - studies/scenarios.md
          - studies/running.md
          - studies/recordings.md
          - studies/reports.md
          - studies/dashboard.md
      - Many runs:
          - studies/suites.md
          - studies/sweeps.md
          - studies/clusters.md
      - Analysis:
          - studies/stability.md
          - studies/compliance.md
          - studies/calibration.md
      - Worked studies:
          - studies/black_start.md
          - studies/ride_through.md
          - studies/grading.md
      - Your own code and hardware:
          - studies/control.md
          - studies/plugins.md
          - studies/fmus.md
          - studies/cosimulation.md
          - studies/hil.md
      - Attack and defence:
          - studies/environments.md
          - studies/task_control.md
          - studies/task_storage.md
          - studies/task_diagnose.md
          - studies/task_island_duel.md
          - studies/task_duel.md
          - studies/agents.md
          - studies/hardening.md
      - Fault diagnosis:
          - studies/diagnosis.md
          - studies/datasets.md
          - studies/observers.md
          - studies/diagnosing.md
          - studies/benchmark.md
          - studies/export.md
          - studies/synthesis.md
  - Models:
      - The network:
          - models/networks.md
          - models/feeders.md
          - models/saturation.md
          - models/harmonics.md
      - Sources and loads:
          - models/inverters.md
          - models/grid_code.md
          - models/storage.md
          - models/machines.md
          - models/motors.md
      - Control and communication:
          - models/signals.md
          - models/supervision.md
          - models/protection.md
          - models/cyber.md
          - models/threat_model.md
          - models/active_defence.md
          - models/shadow.md
          - models/strongest_attack.md
      - Built-in plants:
          - models/testbeds.md
          - models/campus.md
          - models/hess_station.md
          - models/three_ders.md
          - models/pv_battery.md
      - Diagnosis methods:
          - models/switches.md
          - models/short_circuits.md
          - models/fomads.md
          - models/pmrat.md
          - models/htgnn.md
          - models/f2gan.md
  - Reference:
      - reference/install.md
      - reference/glossary.md
      - reference/reference.md
      - reference/commands.md
      - reference/api.md
      - reference/measurements.md
      - reference/transports.md
      - reference/formats.md
      - reference/validation.md
      - reference/speed.md
      - reference/architecture.md
