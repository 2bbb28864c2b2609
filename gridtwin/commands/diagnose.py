"""Commands: diagnose."""

import typer

app = typer.Typer()
