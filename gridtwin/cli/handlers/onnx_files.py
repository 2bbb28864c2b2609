"""The files of `gridtwin export`, for a diagnoser or a policy: ONNX, and a page about it."""

from pathlib import Path

from ...twin.core.atomic import replacing
from ...twin.core.file_kinds import PAGES, Kind, begins, holds
from ...twin.core.outputs import check_output
from ..terminal import aligned

_ONNX = Kind(
    "ONNX model",
    begins(rb"(?s)\x08.[\x12\x1a\x22\x28\x32\x3a]"),
    holds(b"least_share|action_names"),
)


def checked_outputs(name: str, outputs: list[Path]) -> list[Path]:
    """Return the files to write, among which is always an .onnx file."""
    for path in outputs:
        check_output(path, {".onnx": _ONNX} | PAGES)
    if all(map(_is_page, outputs)):
        outputs = [Path(f"{Path(name).stem}.onnx"), *outputs]
        check_output(outputs[0], _ONNX, is_named=False)
    return outputs


def write_outputs(name: str, outputs: list[Path], content: bytes, facts: list[list[str]]) -> str:
    """Write them, and return what to print."""
    lines = aligned([(key, f"{text:.200}") for key, text in facts], numbers=False)
    printed = "\n".join([*lines, "", *(f"Wrote {path}" for path in outputs)])
    for path in outputs:
        if _is_page(path):
            from ...report.page import write_page

            tables = {"The graph": [["part", "what it is"], *facts]}
            title = f"{name} as ONNX"
            write_page("tables.html.jinja", path, title=title, tables=tables, printed=printed)
        else:
            with replacing(path) as draft:
                draft.write_bytes(content)
    return printed


def _is_page(path: Path) -> bool:
    return path.suffix.lower() == ".html"
