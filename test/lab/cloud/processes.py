"""Starts the cloud's programs, and waits on them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

LOGS = Path("/var/log/lab")
WAIT_SECONDS = 400

children: dict[str, subprocess.Popen[bytes]] = {}


def run(*command: str) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=WAIT_SECONDS)


def spawn(name: str, *command: str, **environment: str) -> None:
    with (LOGS / f"{name}.log").open("ab") as log:
        children[name] = subprocess.Popen(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def wait_for(what: str, is_ready: Callable[[], bool]) -> None:
    """Polls until is_ready, and fails at once if any service exits."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not is_ready():
        for name, child in children.items():
            if child.poll() is not None:
                last_lines = (LOGS / f"{name}.log").read_text(errors="replace").splitlines()[-25:]
                sys.exit("\n".join([*last_lines, f"{name} exited with status {child.returncode}"]))
        if time.monotonic() > deadline:
            sys.exit(f"waited {WAIT_SECONDS} s for {what}")
        time.sleep(0.5)
    print("ready:", what, flush=True)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
