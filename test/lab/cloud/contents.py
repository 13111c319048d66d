"""What the cloud holds before any test runs."""

from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import NamedTuple

import openstack
from keystoneauth1.exceptions import ConnectTimeout
from openstack.connection import Connection

REGION = "RegionOne"
PASSWORD = "lab"


class API(NamedTuple):
    name: str
    port: int
    path: str = ""


APIS = {
    "compute": API("nova", 8774, "/v2.1"),
    "image": API("glance", 9292),
    "load-balancer": API("octavia", 9876),
    "network": API("neutron", 9696),
    "object-store": API("swift", 8080, "/v1/AUTH_%(project_id)s"),
    "orchestration": API("heat", 8004, "/v1/%(project_id)s"),
    "placement": API("placement", 8778),
    "volumev3": API("cinder", 8776, "/v3/%(project_id)s"),
}

# Memory in MiB and disk in GiB.
FLAVORS = {
    "m1.tiny": (512, 1),
    "m1.small": (1024, 4),
    "m1.medium": (4096, 20),
    "m1.large": (8192, 40),
}

COMPUTE_QUOTAS = {
    "cores": 1000,
    "instances": 500,
    "key_pairs": 500,
    "ram": 2_000_000,
    "server_group_members": 500,
    "server_groups": 100,
}
NETWORK_QUOTAS = {
    "floatingip": 500,
    "network": 200,
    "port": 2000,
    "router": 100,
    "security_group": 100,
    "security_group_rule": 1000,
    "subnet": 200,
    "trunk": 500,
}
VOLUME_QUOTAS = {"gigabytes": 50_000, "volumes": 500}

GUEST_COMMAND_LINE = (
    "root=LABEL=root console=ttyS0"
    # These save time under emulation.
    " loglevel=4 mitigations=off cryptomgr.notests"
    # Open vSwitch's userspace datapath passes on an unfinished checksum as it is.
    " virtio_net.csum=0 virtio_net.gso=0"
)


def connect() -> Connection:
    """Signs in as admin. The connection sees the catalog as it is at its first call."""
    return openstack.connect(cloud="admin")


def let_admin_act_as_a_service() -> None:
    """The services sign in as admin, and the default policies keep some of their calls for the role "service"."""
    identity = connect().identity
    role = identity.find_role("service")
    identity.assign_project_role_to_user(identity.find_project("admin"), identity.find_user("admin"), role)


def add_to_catalog(address: IPv4Address, kinds: list[str]) -> None:
    identity = connect().identity
    listed = {service.type for service in identity.services()}
    for kind in kinds:
        if kind in listed:
            continue
        api = APIS[kind]
        service = identity.create_service(type=kind, name=api.name)
        url = f"http://{address}:{api.port}{api.path}"
        for interface in ("internal", "public"):
            identity.create_endpoint(service_id=service.id, region_id=REGION, interface=interface, url=url)


def add_member(cloud: Connection) -> None:
    project = cloud.identity.create_project(domain_id="default", name="lab")
    user = cloud.identity.create_user(domain_id="default", name="lab", password=PASSWORD)
    cloud.identity.assign_project_role_to_user(project, user, cloud.identity.find_role("member"))

    cloud.compute.put(f"/os-quota-sets/{project.id}", json={"quota_set": COMPUTE_QUOTAS}, raise_exc=True)
    cloud.network.put(f"/quotas/{project.id}", json={"quota": NETWORK_QUOTAS}, raise_exc=True)
    cloud.block_storage.put(f"/os-quota-sets/{project.id}", json={"quota_set": VOLUME_QUOTAS}, raise_exc=True)


def add_flavors(cloud: Connection) -> None:
    for name, (memory, disk) in FLAVORS.items():
        cloud.compute.create_flavor(name=name, vcpus=1, ram=memory, disk=disk)


def add_network(cloud: Connection, name: str, cidr: IPv4Network, first: int, last: int, external: bool) -> None:
    """Makes a flat network whose ports get the addresses numbered first to last."""
    network = cloud.network.create_network(
        name=name,
        provider_network_type="flat",
        provider_physical_network=name,
        is_router_external=external,
        is_shared=not external,
    )
    cloud.network.create_subnet(
        name=name,
        network_id=network.id,
        ip_version=4,
        cidr=str(cidr),
        allocation_pools=[{"start": str(cidr[first]), "end": str(cidr[last])}],
        # With no gateway, a guest has no route out of the lab.
        gateway_ip=str(cidr[1]) if external else None,
        is_dhcp_enabled=False,
    )


def add_networks(cloud: Connection, docker_network: IPv4Network) -> None:
    add_network(cloud, "lab", docker_network, 100, 249, external=False)
    # Both lie within the Docker network muster-lab-public.
    add_network(cloud, "public", IPv4Network("10.213.252.0/23"), 2, 510, external=True)
    add_network(cloud, "public-small", IPv4Network("10.213.255.0/29"), 2, 5, external=True)


def add_blank_images(cloud: Connection) -> None:
    # The zone "containers" boots the images node and kubernetes from the cloud's own disk, and reads nothing from Glance.
    for name in ("blank", "kubernetes", "node", "other"):
        meta = {"lab_root": name} if name == "kubernetes" else None
        cloud.image.create_image(
            name, data=bytes(1024), disk_format="raw", container_format="bare", visibility="public", meta=meta
        )


def add_guest_image(cloud: Connection, directory: Path) -> None:
    """Uploads the guest in guest-NAME as debian-NAME, unless the cloud has that very build."""
    base = directory.name.replace("guest", "debian")
    if not (directory / "inputs").exists():
        return
    inputs = (directory / "inputs").read_text().strip()

    def upload(name: str, part: str, disk_format: str, container_format: str, **properties: str) -> str:
        if earlier := cloud.image.find_image(name):
            if earlier.properties.get("lab_inputs") == inputs:
                return str(earlier.id)
            cloud.image.delete_image(earlier)
        with open(directory / part, "rb") as data:
            image = cloud.image.create_image(
                name,
                data=data,
                disk_format=disk_format,
                container_format=container_format,
                visibility="public",
                meta={"lab_inputs": inputs, **properties},
            )
        return str(image.id)

    kernel = upload(f"{base}-kernel", "kernel", "aki", "aki")
    initrd = upload(f"{base}-initrd", "initrd", "ari", "ari")
    arguments = directory / "arguments"
    command_line = [GUEST_COMMAND_LINE, *(arguments.read_text().split() if arguments.exists() else [])]
    # debian and debian-next have one disk. A guest tells which it has booted by its kernel's command line.
    for name in (base, "debian-next") if base == "debian" else (base,):
        upload(
            name,
            "disk",
            "raw",
            "bare",
            kernel_id=kernel,
            ramdisk_id=initrd,
            os_command_line=" ".join([*command_line, f"lab.image={name}"]),
            # Debian's cloud kernel has no IDE driver to read the config drive with.
            hw_cdrom_bus="scsi",
            hw_scsi_model="virtio-scsi",
            hw_video_model="none",
        )


def hosts_without_zones(cloud: Connection) -> int:
    return len(list(cloud.placement.resource_providers())) - len(list(cloud.compute.aggregates()))


def add_zone(cloud: Connection, host: str, zone: str) -> None:
    aggregate = cloud.compute.create_aggregate(name=zone, availability_zone=zone)
    cloud.compute.add_host_to_aggregate(aggregate, host)


def has_volume_pool(cloud: Connection) -> bool:
    return bool(cloud.block_storage.get("/scheduler-stats/get_pools").json().get("pools"))


def heat_engine_answers(cloud: Connection) -> bool:
    # A question sent before the engine listens is lost, and the API would wait a minute for its answer.
    try:
        return bool(cloud.orchestration.get("/build_info", timeout=3, connect_retries=0).ok)
    except (ConnectTimeout, openstack.exceptions.SDKException):
        return False
