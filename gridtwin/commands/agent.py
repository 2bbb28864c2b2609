"""Commands: agent train and agent evaluate."""

import typer

app = typer.Typer()
