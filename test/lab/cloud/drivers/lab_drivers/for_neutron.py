"""Port binding without an agent: Nova plugs a guest straight into one of the container's bridges."""

from neutron.services.trunk.drivers.base import DriverBase
from neutron_lib.plugins.ml2 import api

VIF_TYPE = "bridge"
BRIDGES = {"lab": "br-lab"}
DEAD_END = "br-void"


class Trunks(DriverBase):
    """Lets Neutron accept trunks. No VLAN is ever made."""

    is_loaded = True

    def __init__(self) -> None:
        super().__init__(name="lab", interfaces=[VIF_TYPE], segmentation_types=["vlan"], can_trunk_bound_port=False)


class Mechanism(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self) -> None:
        # Making the driver registers it with the trunk plug-in.
        self._trunks = Trunks()

    def bind_port(self, context: api.PortContext) -> None:
        segment, *_ = context.segments_to_bind
        details = {
            "bridge_name": BRIDGES.get(segment[api.PHYSICAL_NETWORK], DEAD_END),
            # Tells Nova that filtering is not its job.
            "port_filter": True,
        }
        context.set_binding(segment[api.ID], VIF_TYPE, details, status="ACTIVE")
