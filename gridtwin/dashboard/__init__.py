"""A local web page for a live run."""

from ..twin.errors import InputError

try:
    from .server import serving
except ModuleNotFoundError as error:
    if error.name not in ("starlette", "uvicorn", "websockets"):
        raise
    raise InputError("the dashboard needs the extra watch: pip install 'gridtwin[watch]'") from None

__all__ = ["serving"]
