"""The cloud container's main process: starts the services and fills the cloud.

With the argument "heat" or "guests", adds that part to the running cloud and exits.
"""

import ipaddress
import os
import signal
import socket
import string
import sys
from pathlib import Path

import contents
import object_store
import ovn
from openstack.connection import Connection
from processes import LOGS, run, spawn, succeeds, wait_for

HERE = Path(__file__).parent
ADDRESS = ipaddress.IPv4Interface(os.environ["LAB_ADDRESS"])

# Each service's file under /etc is common.conf followed by its own file from settings/.
SERVICES = ("cinder", "glance-api", "heat", "keystone", "neutron", "nova", "octavia", "placement")
# The database driver in C is much the cheaper, but blocks all of a process's green threads while it waits for a row's lock.
# These services may switch threads while they hold one.
YIELDING_SERVICES = ("cinder", "heat", "neutron")
DIRECTORIES = ("/run/mysqld", "/run/octavia", "/var/lib/glance/images", "/var/lib/lab/volumes", "/var/lib/nova/instances")
MARIADB_OPTIONS = (
    # The services expect a write to see the newest row, and do not try again when MariaDB refuses it.
    "--innodb-snapshot-isolation=0",
    # Neutron's queries join dozens of small tables, and any order of them is quicker than a search for the best.
    "--optimizer-search-depth=1",
)
OTHER_SETTINGS = {
    "clouds.yaml": "/etc/openstack/clouds.yaml",
    "libvirt-qemu.conf": "/etc/libvirt/qemu.conf",
    "nova-containers.conf": "/etc/nova/containers.conf",
    "nova-fake.conf": "/etc/nova/fake.conf",
    "nova-qemu.conf": "/etc/nova/qemu.conf",
}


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


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def answers(port: int) -> bool:
    return succeeds("curl", "--silent", "--max-time", "10", f"http://127.0.0.1:{port}/")


def wait_for_api(kind: str) -> None:
    wait_for(f"the {kind} API", lambda: answers(contents.APIS[kind].port))


def start_backing_services() -> None:
    spawn("mariadb", "mariadbd", *MARIADB_OPTIONS)
    spawn("memcached", "memcached", "--user=root", "--listen=127.0.0.1")
    spawn(
        "rabbitmq",
        "/usr/lib/rabbitmq/bin/rabbitmq-server",
        RABBITMQ_MNESIA_BASE="/var/lib/lab/rabbitmq",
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


def add_zones(cloud: Connection, **hosts: str) -> None:
    wait_for("the compute hosts", lambda: contents.hosts_without_zones(cloud) == len(hosts))
    run("nova-manage", f"--log-file={LOGS}/nova-manage.log", "cell_v2", "discover_hosts")
    for zone, host in hosts.items():
        contents.add_zone(cloud, host, zone)


def share_cgroups() -> None:
    """Lets each container server have cgroups of its own. The cgroup namespace keeps them within the cloud's."""
    for _, hierarchy, kind, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        if kind in ("cgroup", "cgroup2"):
            run("mount", "-o", "remount,bind,rw", hierarchy)
    # A new cpuset has no processors unless it copies its parent's.
    for inherit in Path("/sys/fs/cgroup").glob("cpuset/cgroup.clone_children"):
        inherit.write_text("1")


def start_cloud() -> None:
    for directory in DIRECTORIES:
        os.makedirs(directory, exist_ok=True)
    write_settings()
    share_cgroups()
    start_backing_services()
    ovn.start(ADDRESS)
    start_keystone()
    contents.let_admin_act_as_a_service()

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
    object_store.start(render)
    spawn_compute("fake")
    spawn_compute("containers")
    for kind in kinds:
        wait_for_api(kind)
    # Its first report is lost unless the scheduler listens by then, and the next can take two minutes.
    spawn_service("cinder-volume")

    cloud = contents.connect()
    contents.add_member(cloud)
    contents.add_flavors(cloud)
    contents.add_networks(cloud, ADDRESS.network)
    contents.add_blank_images(cloud)
    # The default zone needs an aggregate too, or its servers could land on the other hosts.
    add_zones(cloud, nova="fake", containers="containers")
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
    cloud = contents.connect()
    for directory in sorted(Path("/guests").iterdir()):
        contents.add_guest_image(cloud, directory)
    ready = Path("/run/lab-guests-ready")
    if ready.exists():
        return
    spawn("virtlogd", "virtlogd")
    spawn("libvirtd", "libvirtd")
    wait_for("libvirt", lambda: succeeds("virsh", "version"))
    spawn_compute("qemu")
    add_zones(cloud, guests="qemu")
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
