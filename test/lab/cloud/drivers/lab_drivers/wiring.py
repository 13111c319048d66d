"""A server's network namespace, with a veth in OVN's bridge for each of its Neutron ports."""

import subprocess
from ipaddress import ip_network
from pathlib import Path

from nova.network.model import VIF


def run(*command: str, script: str = "") -> str:
    done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}: {done.stderr}")
    return done.stdout


def addressing(vif: VIF, device: str, is_first: bool) -> list[str]:
    """Returns the commands of ip(8) that do what DHCP would."""
    commands = [f"link set {device} up"]
    for subnet in vif["network"]["subnets"]:
        cidr = ip_network(subnet["cidr"])
        for ip in subnet["ips"]:
            commands.append(f"address add {ip['address']}/{cidr.prefixlen} dev {device} {'nodad' if cidr.version == 6 else ''}")
        for route in subnet["routes"]:
            commands.append(f"route replace {route['cidr']} via {route['gateway']['address']} dev {device}")
        gateway = subnet["gateway"] and subnet["gateway"]["address"]
        if gateway and is_first:
            commands.append(f"route replace default via {gateway} dev {device}")
    return commands


def plug(server: str, vif: VIF, index: int) -> None:
    outer, inner, mtu = vif["devname"], f"eth{index}", vif["network"]["meta"]["mtu"]
    run("ip", *f"link add {outer} mtu {mtu} up type veth peer {inner} mtu {mtu} address {vif['address']} netns {server}".split())
    # Open vSwitch's userspace datapath passes on an unfinished checksum as it is.
    run("nsenter", f"--net=/run/netns/{server}", "ethtool", "--offload", inner, "tx", "off")
    run("ip", "-netns", server, "-batch", "-", script="\n".join(addressing(vif, inner, index == 0)))
    ids = [f"external_ids:iface-id={vif['id']}", f"external_ids:server={server}"]
    run("ovs-vsctl", "add-port", "br-int", outer, "--", "set", "Interface", outer, *ids)


def connect(server: str, vifs: list[VIF]) -> None:
    """Returns once OVN carries the ports' packets."""
    run("ip", "netns", "add", server)
    run("ip", "-netns", server, "link", "set", "lo", "up")
    for index, vif in enumerate(vifs):
        plug(server, vif, index)
    for vif in vifs:
        run("ovs-vsctl", "wait-until", "Interface", vif["devname"], "external_ids:ovn-installed=true")


def disconnect(server: str) -> None:
    for outer in run("ovs-vsctl", "--bare", "--columns=name", "find", "Interface", f"external_ids:server={server}").split():
        run("ovs-vsctl", "del-port", outer)
        # The kernel clears a namespace away at its leisure, and the port's next server needs the name.
        run("ip", "link", "delete", outer)
    if Path("/run/netns", server).exists():
        run("ip", "netns", "delete", server)


def nameservers(vifs: list[VIF]) -> list[str]:
    return [server["address"] for vif in vifs for subnet in vif["network"]["subnets"] for server in subnet["dns"]]
