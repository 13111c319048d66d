"""Starts Open vSwitch and OVN as one chassis, and joins its flat networks to the container's Docker networks."""

import json
import os
import subprocess
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from processes import run, spawn, wait_for

DATABASES = {
    "/run/openvswitch/db": "/usr/share/openvswitch/vswitch.ovsschema",
    "/run/ovn/ovnnb_db": "/usr/share/ovn/ovn-nb.ovsschema",
    "/run/ovn/ovnsb_db": "/usr/share/ovn/ovn-sb.ovsschema",
}
FLAT_NETWORKS = ("lab", "public", "public-small")
CHASSIS = {
    # Neutron asks for a port's chassis by Nova's name for the host, and OVN matches either of these two.
    "hostname": "containers",
    "system-id": "qemu",
    "ovn-bridge-datapath-type": "netdev",
    "ovn-bridge-mappings": ",".join(f"{network}:br-{network}" for network in FLAT_NETWORKS),
    "ovn-cms-options": "enable-chassis-as-gw",
    # One chassis makes no tunnel.
    "ovn-encap-ip": "127.0.0.1",
    "ovn-encap-type": "geneve",
    "ovn-remote": "unix:/run/ovn/ovnsb_db.sock",
}


def start_databases() -> None:
    for path, schema in DATABASES.items():
        os.makedirs(Path(path).parent, exist_ok=True)
        run("ovsdb-tool", "create", f"{path}.db", schema)
        spawn(Path(schema).stem, "ovsdb-server", f"--remote=punix:{path}.sock", f"--unixctl={path}.ctl", f"{path}.db")
    wait_for("OVN's databases", lambda: all(os.path.exists(f"{path}.sock") for path in DATABASES))
    for program in ("ovn-nbctl", "ovn-sbctl"):
        run(program, "init")
    settings = [f'external_ids:{key}="{value}"' for key, value in CHASSIS.items()]
    run("ovs-vsctl", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", *settings)


def docker_interfaces() -> dict[IPv4Address, str]:
    """Docker does not number a container's interfaces in a fixed order."""
    links = json.loads(subprocess.check_output(["ip", "-json", "-4", "address", "show", "type", "veth"]))
    return {IPv4Address(address["local"]): link["ifname"] for link in links for address in link.get("addr_info", [])}


def join(network: str, interface: str) -> None:
    """Puts a kernel bridge between Docker's interface and Open vSwitch, so that the APIs' traffic stays in the kernel."""
    bridge, near, far = f"docker-{network}", f"to-ovs-{network}", f"from-{network}"
    # The host has already learnt the interface's hardware address.
    hardware = Path("/sys/class/net", interface, "address").read_text().strip()
    run("ip", "link", "add", bridge, "address", hardware, "up", "type", "bridge")
    run("ip", "address", "flush", interface)
    run("ip", "link", "set", interface, "master", bridge)
    run("ip", "link", "add", near, "master", bridge, "up", "type", "veth", "peer", far)
    run("ip", "link", "set", far, "up")
    # The kernel then finishes the host's checksums, which the userspace datapath would pass on as they are.
    run("ethtool", "--offload", near, "tx", "off")
    run("ovs-vsctl", "add-port", f"br-{network}", far)


def start(address: IPv4Interface) -> None:
    start_databases()
    # The kernel has no Open vSwitch module.
    spawn("ovs-vswitchd", "ovs-vswitchd", "--disable-system", "--pidfile")
    for network in FLAT_NETWORKS:
        run("ovs-vsctl", "add-br", f"br-{network}", "--", "set", "Bridge", f"br-{network}", "datapath_type=netdev")
    for own, interface in docker_interfaces().items():
        join("lab" if own == address.ip else "public", interface)
    run("ip", "address", "add", str(address), "dev", "docker-lab")
    spawn("ovn-northd", "ovn-northd", "--pidfile")
    spawn("ovn-controller", "ovn-controller", "--pidfile")
