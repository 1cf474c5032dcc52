"""Which addresses may be used, and how. Whoever reaches a task's port can run code there."""

from __future__ import annotations

import functools
import ipaddress
import os
import socket
from typing import Any, NamedTuple

from tensorbrook._src.core import errors, settings
from tensorbrook._src.core.extras import require

_TLS_SETTINGS = ("TENSORBROOK_TLS_CA", "TENSORBROOK_TLS_CERT", "TENSORBROOK_TLS_KEY")
_TRUST_SETTING = "TENSORBROOK_TRUSTED_NETWORK"


class Endpoint(NamedTuple):
    """An address as Dask takes it. It is numeric, so that what was checked is what is used."""

    scheme: str
    host: str
    port: int

    @property
    def url(self) -> str:
        return f"{self.scheme}://{join_address(self.host, self.port)}"


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    """The host and port of "host:port", which may follow a scheme such as "grpc://"."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    if not host.strip("[]") or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"The address of a task must be 'host:port', unlike {address!r}.")
    return host.strip("[]"), int(port)


def credentials() -> Any:
    """Dask's `Security`, from our settings or else from its own; None if neither has TLS."""
    return _credentials(*(os.environ.get(name) or None for name in _TLS_SETTINGS))


@functools.cache
def _credentials(authority: str | None, certificate: str | None, key: str | None) -> Any:
    security_class = require("distributed", extra="cluster").Security
    if not (authority or certificate or key):
        security = security_class()
        return security if security.tls_ca_file else None
    if not (authority and certificate):
        raise ValueError(f"Mutual TLS needs both {_TLS_SETTINGS[0]} and {_TLS_SETTINGS[1]}.")
    for name, path in zip(_TLS_SETTINGS, (authority, certificate, key), strict=True):
        if path and not os.path.isfile(path):
            raise errors.NotFoundError(None, None, f"{name} is {path!r}, which is not a file.")
    roles = {f"tls_{role}_cert": certificate for role in ("client", "worker")}
    roles |= {f"tls_{role}_key": key or certificate for role in ("client", "worker")}
    return security_class(require_encryption=True, tls_ca_file=authority, **roles)


def listening_options() -> dict[str, Any]:
    security = credentials()
    return {} if security is None else dict(security.get_listen_args("worker"))


def connecting_options() -> dict[str, Any]:
    if (security := credentials()) is None:
        return {}
    return dict(security.get_connection_args("client" if security.tls_client_cert else "worker"))


def endpoint(address: str) -> Endpoint:
    """Refuses an address that the settings do not allow, and raises OSError for an unknown host.

    The rule holds for connecting too, since a reply can run code as a request can.
    """
    host, port = split_address(address)
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    # IPv4 first, so that a server and its clients agree on what "localhost" is.
    numeric = str(min(found, key=lambda each: each[0] != socket.AF_INET)[4][0])
    if credentials() is not None:
        return Endpoint("tls", numeric, port)
    is_trusted = settings.switch(_TRUST_SETTING, default=False)
    if not ipaddress.ip_address(numeric).is_loopback and not is_trusted:
        message = (
            f"{address} is not a loopback address, and whoever reaches a task can run code there. "
            f"For mutual TLS, set {', '.join(_TLS_SETTINGS)} in every process to the PEM files of "
            "your cluster's certificate authority, a certificate that it signed, and that "
            f"certificate's key. Or, if you trust all who are on this network, set "
            f"{_TRUST_SETTING}=1."
        )
        raise errors.PermissionDeniedError(None, None, message)
    return Endpoint("tcp", numeric, port)
