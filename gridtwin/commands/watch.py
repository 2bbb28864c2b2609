"""Commands: watch."""

import typer

app = typer.Typer()
