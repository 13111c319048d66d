"""The cloud container's main process: starts the services and fills the cloud.

With the argument "heat" or "guests", adds that part to the running cloud and exits.
"""

import ipaddress
import os
import signal
import socket
import string
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import contents
from openstack.connection import Connection

HERE = Path(__file__).parent
LOGS = Path("/var/log/lab")
ADDRESS = ipaddress.IPv4Interface(os.environ["LAB_ADDRESS"])
WAIT_SECONDS = 400

# Each service's file under /etc is common.conf followed by its own file from settings/.
SERVICES = ("cinder", "glance-api", "heat", "keystone", "neutron", "nova", "octavia", "placement")
# The database driver in C is much the cheaper, but blocks all of a process's green threads while it waits for a row's lock.
# These services may switch threads while they hold one.
YIELDING_SERVICES = ("cinder", "heat", "neutron")
OTHER_SETTINGS = {
    "clouds.yaml": "/etc/openstack/clouds.yaml",
    "libvirt-qemu.conf": "/etc/libvirt/qemu.conf",
    "nova-fake.conf": "/etc/nova/fake.conf",
    "nova-qemu.conf": "/etc/nova/qemu.conf",
    "octavia-policy.yaml": "/etc/octavia/policy.yaml",
}

children: dict[str, subprocess.Popen[bytes]] = {}


def render(name: str, **values: str) -> str:
    text = (HERE / "settings" / name).read_text()
    return string.Template(text).substitute(values, address=ADDRESS.ip)


def write_settings() -> None:
    sign_in = render("sign-in.conf")
    for service in SERVICES:
        project = service.removesuffix("-api")
        values = {"driver": "pymysql" if service in YIELDING_SERVICES else "mysqldb", "project": project, "sign_in": sign_in}
        text = render("common.conf", **values) + render(f"{service}.conf", **values)
        Path("/etc", project, f"{service}.conf").write_text(text)
    for name, target in OTHER_SETTINGS.items():
        Path(target).parent.mkdir(exist_ok=True)
        Path(target).write_text(render(name))


def run(*command: str) -> None:
    subprocess.run(command, check=True, timeout=WAIT_SECONDS)


def make_bridges() -> None:
    """Puts eth0 on br-lab, so that guests are on the Docker network. Ports of other networks end at br-void."""
    # The host has already learnt eth0's hardware address.
    hardware = Path("/sys/class/net/eth0/address").read_text().strip()
    run("ip", "link", "add", "br-void", "type", "bridge")
    run("ip", "link", "add", "br-lab", "address", hardware, "up", "type", "bridge")
    run("ip", "address", "flush", "eth0")
    run("ip", "link", "set", "eth0", "master", "br-lab")
    run("ip", "address", "add", str(ADDRESS), "dev", "br-lab")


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


def spawn_service(program: str, *config_files: str, name: str = "") -> None:
    options = [f"--config-file={path}" for path in config_files]
    spawn(name or program, sys.executable, str(HERE / "launch.py"), program, *options, PYTHONPATH=str(HERE / "drivers"))


def spawn_compute(host: str) -> None:
    spawn_service("nova-compute", "/etc/nova/nova.conf", f"/etc/nova/{host}.conf", name=f"nova-compute-{host}")


def spawn_wsgi(name: str, script: str, port: int) -> None:
    spawn(
        name,
        "uwsgi_python3",
        f"--http-socket=:{port}",
        f"--wsgi-file=/usr/bin/{script}",
        "--master",
        "--processes=2",
        "--lazy-apps",
        "--enable-threads",
        "--buffer-size=65535",
        # uWSGI closes each connection after one answer, and clients must not try to reuse it.
        "--add-header=Connection: close",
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


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def answers(port: int) -> bool:
    return succeeds("curl", "--silent", "--max-time", "10", f"http://127.0.0.1:{port}/")


def wait_for_api(kind: str) -> None:
    wait_for(f"the {kind} API", lambda: answers(contents.APIS[kind].port))


def start_backing_services() -> None:
    run("install", "-d", "-o", "mysql", "/run/mysqld")
    spawn("mariadb", "mariadbd", "--user=mysql")
    spawn("memcached", "memcached", "--user=root", "--listen=127.0.0.1")
    spawn(
        "rabbitmq",
        "rabbitmq-server",
        RABBITMQ_NODENAME="rabbit@localhost",
        RABBITMQ_NODE_IP_ADDRESS="127.0.0.1",
        # Erlang's schedulers otherwise spin while they wait for work.
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+sbwt none +sbwtdcpu none +sbwtdio none",
    )
    wait_for("MariaDB", lambda: succeeds("mariadb-admin", "ping"))


def start_keystone() -> None:
    url = f"http://{ADDRESS.ip}:5000/v3"
    run(
        "keystone-manage",
        f"--log-file={LOGS}/keystone-bootstrap.log",
        "bootstrap",
        f"--bootstrap-password={contents.PASSWORD}",
        f"--bootstrap-region-id={contents.REGION}",
        f"--bootstrap-public-url={url}",
        f"--bootstrap-internal-url={url}",
    )
    spawn_wsgi("keystone", "keystone-wsgi-public", 5000)
    wait_for("Keystone", lambda: answers(5000))


def add_compute_host(cloud: Connection, host: str, zone: str) -> None:
    wait_for(f"the compute host {host}", lambda: contents.a_host_awaits_its_zone(cloud))
    run("nova-manage", f"--log-file={LOGS}/nova-manage.log", "cell_v2", "discover_hosts")
    contents.add_zone(cloud, host, zone)


def start_cloud() -> None:
    for directory in ("/run/octavia", "/var/lib/glance/images", "/var/lib/lab/volumes", "/var/lib/nova/instances"):
        os.makedirs(directory, exist_ok=True)
    write_settings()
    make_bridges()
    start_backing_services()
    start_keystone()

    # Services look each other up as they start, so the catalog comes first.
    kinds = [kind for kind in contents.APIS if kind != "orchestration"]
    contents.add_to_catalog(ADDRESS.ip, kinds)
    spawn_wsgi("placement", "placement-api", contents.APIS["placement"].port)
    wait_for_api("placement")
    wait_for("RabbitMQ", lambda: listens(5672))

    for program in (
        "cinder-api",
        "cinder-scheduler",
        "glance-api",
        "nova-api",
        "nova-conductor",
        "nova-scheduler",
        "octavia-api",
        "octavia-driver-agent",
    ):
        spawn_service(program)
    spawn_service("neutron-server", "/etc/neutron/neutron.conf")
    spawn_compute("fake")
    for kind in kinds:
        wait_for_api(kind)
    # Its first report is lost unless the scheduler listens by then, and the next can take two minutes.
    spawn_service("cinder-volume")

    cloud = contents.connect()
    contents.add_member(cloud)
    contents.add_flavors(cloud)
    contents.add_networks(cloud, ADDRESS.network)
    contents.add_blank_images(cloud)
    # The default zone needs an aggregate too, or its servers could land on the QEMU host.
    add_compute_host(cloud, "fake", "nova")
    wait_for("the volume back end", lambda: contents.has_volume_pool(cloud))


def start_heat() -> None:
    if not listens(contents.APIS["orchestration"].port):
        spawn_service("heat-engine")
        spawn_service("heat-api")
    contents.add_to_catalog(ADDRESS.ip, ["orchestration"])
    wait_for_api("orchestration")
    cloud = contents.connect()
    wait_for("Heat's engine", lambda: contents.heat_engine_answers(cloud))


def start_guests() -> None:
    ready = Path("/run/lab-guests-ready")
    if ready.exists():
        return
    spawn("virtlogd", "virtlogd")
    spawn("libvirtd", "libvirtd")
    wait_for("libvirt", lambda: succeeds("virsh", "version"))
    spawn_compute("qemu")
    cloud = contents.connect()
    contents.add_guest_image(cloud)
    add_compute_host(cloud, "qemu", "guests")
    ready.touch()


def main() -> None:
    if len(sys.argv) > 1:
        {"heat": start_heat, "guests": start_guests}[sys.argv[1]]()
        return
    start_cloud()
    Path("/run/lab-ready").touch()
    signal.pause()


if __name__ == "__main__":
    main()
