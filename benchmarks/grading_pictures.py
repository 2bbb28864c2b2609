"""Take the docs' time-current curves from real reports: python benchmarks/grading_pictures.py"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright
from ruamel.yaml import YAML
from timing.tables import DOCS

import gridtwin

PICTURES = {"models/protection.md": "grading.png", "studies/grading.md": "campus_grading.png"}

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab, report = browser.new_page(viewport={"width": 900, "height": 800}), Path(folder, "run.html")
    for page, picture in PICTURES.items():
        scenario = re.search(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]
        gridtwin.write_report(gridtwin.simulate(YAML(typ="safe").load(scenario)), report)
        tab.goto(report.as_uri())
        tab.locator("#grading").screenshot(path=(DOCS / page).with_name(picture))
