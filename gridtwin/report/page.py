"""What all HTML pages share: the templates, the colours, and the look of a plot."""

from base64 import b64encode
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from numpy.typing import NDArray

from ..twin.core.atomic import replacing

Figure = dict[str, Any]  # or a part of one, as Plotly's JSON has it

BLUE, GREEN, GREY, RED = "#0b6bcb", "#1a9850", "#555f6b", "#d7263d"
FONT = {"family": "system-ui, sans-serif", "size": 12}

templates = Environment(loader=PackageLoader("gridtwin"), autoescape=True, trim_blocks=True)


def write_page(template: str, path: str | PathLike[str], **values: Any) -> None:
    """Fill a template that extends page.html.jinja."""
    page = templates.get_template(template).render(values, plotly_js=_plotly_js)
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8")


def _plotly_js() -> str:
    from plotly.offline import get_plotlyjs  # here, for the pages that draw nothing with it

    return str(get_plotlyjs())


def axis(title: str | None = None, **more: Any) -> Figure:
    return {"title": {"text": title}, "gridcolor": "#eceff3", "zeroline": False, **more}


def packed(values: NDArray[Any], dtype: str) -> Figure:
    """Return numbers as Plotly's typed array, which is far quicker to write and read than text."""
    return {"dtype": dtype, "bdata": b64encode(values.astype(f"<{dtype}").tobytes()).decode()}
