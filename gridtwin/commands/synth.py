"""Commands: synth."""

import typer

app = typer.Typer()
