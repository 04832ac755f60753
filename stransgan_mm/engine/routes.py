"""Tells gloo which network reaches the other nodes.

Left alone, it listens where the host's name points, which on Debian and Ubuntu is the loopback.
"""
import os
import socket
from ipaddress import ip_address

import psutil
import torch.distributed as dist


def address_towards(host: str) -> str:
    """This machine's own, on its route to ``host``. Nothing is sent."""
    family, kind, _, _, place = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(place)
        return probe.getsockname()[0]


def choose_interface(store: dist.Store, rank: int, ranks: int) -> None:
    """The first node may know itself by the loopback, so it takes the route to another."""
    ours = address_towards(os.environ['MASTER_ADDR'])
    store.set(f'address of {rank}', ours)
    known = [store.get(f'address of {other}').decode() for other in range(ranks)]
    outside = [each for each in known if not ip_address(each).is_loopback]
    if ip_address(ours).is_loopback and outside:
        ours = address_towards(outside[0])
    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == ours for each in addresses):
            os.environ.setdefault('GLOO_SOCKET_IFNAME', name)
