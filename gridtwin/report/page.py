"""What all HTML pages share: the templates, the scripts, the colours, and the look of a chart."""

import shlex
import sys
from base64 import b64encode
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from numpy.typing import NDArray

from ..twin.core.atomic import replacing
from ..twin.core.guard import is_guarding

Figure = dict[str, Any]  # or a part of one, as Plotly's JSON has it

BLUE, GREEN, GREY, RED = "#0b6bcb", "#1a9850", "#555f6b", "#d7263d"
ORANGE, PURPLE = "#e07b00", "#8e44ad"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, "#c2185b", "#00838f", "#6d4c41", GREY)
FONT = {"family": "system-ui, sans-serif", "size": 12}

_WEB = Path(__file__).with_name("web")
_LIBRARIES = {"d3": "d3.min.js", "uPlot": "uPlot.iife.min.js"}
_SCRIPTS = ("elements", "samples", "panel", "spectrum", "lanes", "viewer", "labels", "diagram")

templates = Environment(loader=PackageLoader("gridtwin"), autoescape=True, trim_blocks=True)
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def write_page(template: str, path: str | PathLike[str], **values: Any) -> None:
    """Fill a template that extends page.html.jinja. `printed` is what its command prints."""
    command = shlex.join(["gridtwin", *sys.argv[1:]]) if is_guarding() else None
    made = {"command": command, "version": version("gridtwin")}
    assets = {"plotly_js": _plotly_js, "widgets_js": widgets_js, "widgets_css": widgets_css}
    page = templates.get_template(template).render(values, made=made, web=_web, **assets)
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


@cache
def widgets_js() -> str:
    """Return the diagram and the waveform viewer, after their libraries with their licences."""
    libraries = (
        f"/*\n{_web(f'vendor/{name}.LICENSE.txt')}*/\n{_web(f'vendor/{file}')}"
        for name, file in _LIBRARIES.items()
    )
    return "\n;".join([*libraries, *(_web(f"{name}.js") for name in _SCRIPTS)])


def widgets_css() -> str:
    return _web("vendor/uPlot.min.css") + _web("widgets.css")


def _web(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")


def _plotly_js() -> str:
    from plotly.offline import get_plotlyjs  # here, for the pages that draw nothing with it

    return str(get_plotlyjs())


def axis(title: str | None = None, **more: Any) -> Figure:
    return {"title": {"text": title}, "gridcolor": "#eceff3", "zeroline": False, **more}


def packed(values: NDArray[Any], dtype: str) -> Figure:
    """Return numbers as Plotly's typed array, which is far quicker to write and read than text."""
    return {"dtype": dtype, "bdata": b64encode(values.astype(f"<{dtype}").tobytes()).decode()}
