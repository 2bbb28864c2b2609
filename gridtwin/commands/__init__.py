"""Groups of commands. Each command imports what it needs, so that --help is instant."""

from typing import Annotated

import typer

FAILED, BAD_INPUT = 1, 2
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
