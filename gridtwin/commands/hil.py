"""Commands: hil."""

import typer

app = typer.Typer()
