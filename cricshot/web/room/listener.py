"""A second server, on one of this machine's networks, which serves the phones and nothing else."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import IPv4Address

import psutil
import uvicorn
from starlette.types import ASGIApp

from cricshot.errors import CricShotError
from cricshot.web.serving.settings import ROOM_PORT

LOOPBACK = "127.0.0.1"
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vbox", "vmnet", "tun", "utun", "tailscale", "wg")
"""How the names of interfaces begin that phones are seldom on."""


def networks() -> dict[str, str]:
    """This machine's IPv4 addresses, with their interfaces. The likeliest for phones is first."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = sorted(
        (name.lower().startswith(_VIRTUAL), not ip.is_private, name, str(ip))
        for name, addresses in psutil.net_if_addrs().items()
        for ip in (IPv4Address(a.address) for a in addresses if a.family == socket.AF_INET)
        if name in up and not (ip.is_loopback or ip.is_link_local)
    )
    return {address: name for *_, name, address in found} | {LOOPBACK: "this machine only"}


class Listener:
    """Serves an app at one address, on the running event loop, until it is closed."""

    def __init__(self, app: ASGIApp, address: str) -> None:
        bound = _bound(address)
        self.url = f"http://{address}:{bound.getsockname()[1]}/"
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)
        self.serving = asyncio.create_task(self._server.serve([bound]))
        """Done once the port is closed, and its last request has been answered."""

    def close(self) -> None:
        """Start to shut down. For any thread."""
        self._server.should_exit = True


def _bound(address: str) -> socket.socket:
    """The usual port, which a firewall may have been opened for, or else any."""
    for port in (ROOM_PORT, 0):
        with suppress(OSError):
            return socket.create_server((address, port))
    raise CricShotError(f"Cannot listen on {address}. Check the network, and try again.")
