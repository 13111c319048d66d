"""Load balancers that have a life cycle and carry no traffic.

A change completes after a delay, during which Octavia answers 409 to the next one, as it does with a real provider.
"""

import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from octavia.common.utils import get_network_driver
from octavia.db.api import get_session
from octavia.db.repositories import LoadBalancerRepository, PoolRepository
from octavia_lib.api.drivers.driver_lib import DriverLibrary
from octavia_lib.api.drivers.provider_base import ProviderDriver

DELAY_SECONDS = 0.5
ATTEMPTS = 60


def complete(balancer: Any) -> None:
    """Ends whatever is pending on the load balancer and its parts."""
    cascade = balancer.provisioning_status == "PENDING_DELETE"

    def outcomes(parts: Iterable[Any]) -> list[dict[str, str]]:
        return [
            {
                "id": part.id,
                "operating_status": "ONLINE",
                "provisioning_status": "DELETED" if cascade or part.provisioning_status == "PENDING_DELETE" else "ACTIVE",
            }
            for part in parts
            if part is not None
        ]

    if cascade:
        # Octavia makes the VIP's port, and leaves its removal to the provider.
        get_network_driver().deallocate_vip(balancer.vip)
    DriverLibrary().update_loadbalancer_status(
        {
            "healthmonitors": outcomes(pool.health_monitor for pool in balancer.pools),
            "listeners": outcomes(balancer.listeners),
            "loadbalancers": outcomes([balancer]),
            "members": outcomes(member for pool in balancer.pools for member in pool.members),
            "pools": outcomes(balancer.pools),
        }
    )


def complete_later(find_balancer: Callable[[], Any]) -> None:
    def poll() -> None:
        # Octavia calls its provider before it commits, so the change may not be visible at first.
        for _ in range(ATTEMPTS):
            time.sleep(DELAY_SECONDS)
            balancer = find_balancer()
            if balancer and balancer.provisioning_status.startswith("PENDING_"):
                complete(balancer)
                return

    threading.Thread(target=poll, daemon=True).start()


def balancer_by_id(balancer_id: str) -> Any:
    return LoadBalancerRepository().get(get_session(), id=balancer_id)


def balancer_by_pool(pool_id: str) -> Any:
    pool = PoolRepository().get(get_session(), id=pool_id)
    return pool and balancer_by_id(pool.load_balancer_id)


class Provider(ProviderDriver):
    def _by_balancer(self, subject: Any, *change: Any) -> None:
        complete_later(lambda: balancer_by_id(subject.loadbalancer_id))

    def _by_pool(self, subject: Any, *change: Any) -> None:
        complete_later(lambda: balancer_by_pool(subject.pool_id))

    def member_batch_update(self, pool_id: str, members: Any) -> None:
        complete_later(lambda: balancer_by_pool(pool_id))

    loadbalancer_create = listener_create = _by_balancer
    loadbalancer_update = listener_update = _by_balancer
    loadbalancer_delete = listener_delete = _by_balancer

    pool_create = member_create = health_monitor_create = _by_pool
    pool_update = member_update = health_monitor_update = _by_pool
    pool_delete = member_delete = health_monitor_delete = _by_pool
