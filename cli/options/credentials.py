"""Secrets and certificates. A secret is never an option's value, which `ps` would show."""

import os
import ssl
from pathlib import Path

import click

from ...models.errors import PemwatchError

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def read_secret(variable: str, file: Path | None) -> str | None:
    return file.read_text().rstrip("\r\n") if file else os.environ.get(variable) or None


def tls_context(authority: Path | None, client_certificate: Path | None = None) -> ssl.SSLContext:
    """Verifies certificates and host names, against the system's authorities unless one is given."""
    try:
        context = ssl.create_default_context(cafile=authority)
    except ssl.SSLError as error:
        raise PemwatchError(f"{authority} holds no certificate: give a PEM file") from error
    try:
        if client_certificate:
            context.load_cert_chain(client_certificate)
    except ssl.SSLError as error:
        raise PemwatchError(f"{client_certificate} must hold a certificate and its key, as PEM") from error
    return context
