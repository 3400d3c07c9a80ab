"""The command that starts the HTTP service."""

import click

COMMANDS: list[click.Command] = []
