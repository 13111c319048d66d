"""A server's disk and processes: an overlay on its image, booted by boot-server."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

BOOT = Path(__file__).parents[2] / "boot-server"
IMAGES = Path("/var/lib/lab")
SERVERS = Path("/var/lib/lab/servers")
POWER_OFF = signal.SIGRTMIN + 4
WAIT_SECONDS = 60


def comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


class Container:
    def __init__(self, name: str) -> None:
        self.name = name
        self.directory = SERVERS / name
        self.process: subprocess.Popen[bytes] | None = None

    def create(self, image: str, hostname: str, keys: list[str], user_data: bytes, nameservers: list[str]) -> None:
        for part in ("root", "upper", "work"):
            (self.directory / part).mkdir(parents=True)
        # The server keeps its image when the lab gets a newer one.
        (self.directory / "image").symlink_to((IMAGES / image / "current").resolve(strict=True))
        metadata = {"instance-id": self.name, "local-hostname": hostname, "public-keys": keys}
        for name, content in {
            "etc/hostname": f"{hostname}\n".encode(),
            "etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n".encode(),
            "etc/resolv.conf": "".join(f"nameserver {address}\n" for address in nameservers).encode(),
            "var/lib/cloud/seed/nocloud/meta-data": json.dumps(metadata).encode(),
            "var/lib/cloud/seed/nocloud/user-data": user_data,
        }.items():
            path = self.directory / "upper" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        """Boots in the network namespace of the server's name."""
        pid = self.directory / "pid"
        pid.unlink(missing_ok=True)
        boot = f"exec nsenter --net=/run/netns/{self.name} {BOOT} {self.directory}"
        # systemd wants a terminal as its console, and script(1) logs one.
        self.process = subprocess.Popen(
            ["script", "--quiet", "--append", "--flush", "--command", boot, self.directory / "console.log"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
        comes_true(lambda: pid.exists() or not self.is_running(), WAIT_SECONDS)
        if not pid.exists():
            raise RuntimeError(f"the container did not start: {self.console().decode(errors='replace')}")

    def stop(self, grace_seconds: float = 0) -> None:
        if grace_seconds:
            self.signal(POWER_OFF)
            comes_true(lambda: not self.is_running(), grace_seconds)
        self.signal(signal.SIGKILL)
        if not comes_true(lambda: not self.is_running(), WAIT_SECONDS):
            raise RuntimeError("the container did not stop")
        for hierarchy in Path("/sys/fs/cgroup").iterdir():
            for cgroup, _, _ in os.walk(hierarchy / self.name, topdown=False):
                os.rmdir(cgroup)

    def signal(self, number: int) -> None:
        if self.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int((self.directory / "pid").read_text()), number)

    def console(self) -> bytes:
        return (self.directory / "console.log").read_bytes()

    def delete(self) -> None:
        self.stop()
        if self.directory.exists():
            shutil.rmtree(self.directory)
