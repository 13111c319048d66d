"""Binds the ports of the compute hosts that OVN's driver does not know, since the one chassis has the name of another."""

from neutron_lib.plugins.ml2 import api

HOSTS = ("fake", "qemu")
DETAILS = {"bridge_name": "br-int", "datapath_type": "netdev", "port_filter": True}


class Mechanism(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, context: api.PortContext) -> None:
        if context.host in HOSTS:
            segment, *_ = context.segments_to_bind
            context.set_binding(segment[api.ID], "ovs", DETAILS, status="ACTIVE")
