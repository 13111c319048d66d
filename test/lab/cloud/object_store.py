"""Swift, with one replica on one directory."""

import sys
from collections.abc import Callable
from pathlib import Path

from processes import spawn

SETTINGS = Path("/etc/swift")
DEVICES = Path("/var/lib/lab/swift")
PORTS = {"account": 6202, "container": 6201, "object": 6200}
MODULES = {"account": "account", "container": "container", "object": "obj", "proxy": "proxy"}


def write_ring(kind: str, port: int) -> None:
    # Swift reads swift.conf as it is imported.
    from swift.common.ring import RingBuilder

    builder = RingBuilder(part_power=2, replicas=1, min_part_hours=0)
    builder.add_dev({"region": 1, "zone": 1, "weight": 1, "ip": "127.0.0.1", "port": port, "device": "disk"})
    builder.rebalance()
    builder.get_ring().save(str(SETTINGS / f"{kind}.ring.gz"))


def spawn_server(kind: str, settings: str) -> None:
    path = SETTINGS / f"{kind}-server.conf"
    path.write_text(settings)
    script = f"from swift.{MODULES[kind]}.server import main; main()"
    spawn(f"swift-{kind}", sys.executable, "-c", script, str(path), "--verbose")


def start(render: Callable[..., str]) -> None:
    (DEVICES / "disk").mkdir(parents=True, exist_ok=True)
    SETTINGS.mkdir(exist_ok=True)
    (SETTINGS / "swift.conf").write_text("[swift-hash]\nswift_hash_path_suffix = lab\n")
    for kind, port in PORTS.items():
        write_ring(kind, port)
        spawn_server(kind, render("swift-storage.conf", kind=kind, port=str(port), devices=str(DEVICES)))
    spawn_server("proxy", render("swift-proxy.conf", sign_in=render("sign-in.conf")))
