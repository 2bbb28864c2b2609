"""A suite's outcome as text, JSON, JUnit XML and HTML."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any
from xml.etree import ElementTree

from ..twin.core.atomic import replacing
from .cases import Case

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def as_data(cases: Sequence[Case]) -> dict[str, Any]:
    counts = Counter(case.status for case in cases)
    rows = [
        {
            "file": str(c.path),
            "name": c.name,
            "status": c.status,
            "seconds": c.seconds,
            "seeds": c.seeds.count,
            "failed_seeds": sorted(c.failures),
            "message": c.explanation(),
        }
        for c in cases
    ]
    return {
        "passed": counts["passed"],
        "failed": counts["failed"],
        "errors": counts["error"],
        "cases": rows,
    }


def as_text(data: dict[str, Any]) -> str:
    lines = [
        f"{case['status'].upper()} {case['file']}: {case['name']}\n{indent(case['message'], '  ')}"
        for case in data["cases"]
        if case["message"]
    ]
    errors = f", {data['errors']} in error" * bool(data["errors"])
    return "\n".join([*lines, f"{data['passed']} passed, {data['failed']} failed{errors}"])


def write_junit(data: dict[str, Any], path: Path) -> None:
    totals = {"tests": len(data["cases"]), "failures": data["failed"], "errors": data["errors"]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {k: str(n) for k, n in totals.items()}, name="gridtwin"
    )
    for case in data["cases"]:
        file, name, message = (
            _NOT_IN_XML.sub("?", case[key]) for key in ("file", "name", "message")
        )
        element = ElementTree.SubElement(
            suite, "testcase", classname=file, name=name, time=f"{case['seconds']:.3f}"
        )
        if tag := {"failed": "failure", "error": "error"}.get(case["status"]):
            ElementTree.SubElement(element, tag, message=message.splitlines()[0]).text = message
        elif message:
            ElementTree.SubElement(element, "system-out").text = message
    with replacing(path) as draft:
        ElementTree.ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)


def write_html(data: dict[str, Any], path: Path) -> None:
    from ..report.page import write_page

    write_page("suite.html.jinja", path, title="Suite", printed=as_text(data), **data)
