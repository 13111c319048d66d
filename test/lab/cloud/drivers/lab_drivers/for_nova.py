"""Servers that boot the node image as containers. The fake driver pretends the rest, such as attaching a volume."""

import base64
from typing import Any

from nova.compute import power_state
from nova.objects.instance import Instance
from nova.virt.fake import FakeDriver
from nova.virt.hardware import InstanceInfo

from lab_drivers import wiring
from lab_drivers.container import Container

SHUTDOWN_SECONDS = 30


class Containers(FakeDriver):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._containers: dict[str, Container] = {}

    def _container(self, instance: Instance) -> Container:
        return self._containers.setdefault(instance.uuid, Container(instance.uuid))

    def _start(self, instance: Instance, network_info: Any) -> None:
        # A new namespace has none of the last boot's addresses or firewall rules.
        wiring.disconnect(instance.uuid)
        wiring.connect(instance.uuid, list(network_info))
        self._container(instance).start()

    def spawn(
        self,
        context: Any,
        instance: Instance,
        image_meta: Any,
        injected_files: Any,
        admin_password: Any,
        allocations: Any,
        network_info: Any,
        *rest: Any,
        **options: Any,
    ) -> None:
        super().spawn(context, instance, image_meta, injected_files, admin_password, allocations, network_info, *rest, **options)
        self._container(instance).create(
            image=instance.system_metadata.get("image_lab_root", "node"),
            hostname=instance.hostname,
            keys=[instance.key_data] if instance.key_data else [],
            user_data=base64.b64decode(instance.user_data or ""),
            nameservers=wiring.nameservers(list(network_info)),
        )
        self._start(instance, network_info)

    def destroy(self, context: Any, instance: Instance, *rest: Any, **options: Any) -> None:
        self._container(instance).delete()
        wiring.disconnect(instance.uuid)
        del self._containers[instance.uuid]
        super().destroy(context, instance, *rest, **options)

    def power_on(self, context: Any, instance: Instance, network_info: Any, *rest: Any, **options: Any) -> None:
        self._container(instance).stop()
        self._start(instance, network_info)

    def power_off(self, instance: Instance, timeout: int = 0, retry_interval: int = 0) -> None:
        self._container(instance).stop(min(timeout, SHUTDOWN_SECONDS))

    def reboot(self, context: Any, instance: Instance, network_info: Any, reboot_type: str, *rest: Any, **options: Any) -> None:
        self._container(instance).stop(SHUTDOWN_SECONDS if reboot_type == "SOFT" else 0)
        self._start(instance, network_info)

    def get_info(self, instance: Instance, use_cache: bool = True) -> InstanceInfo:
        info = super().get_info(instance, use_cache)
        info.state = power_state.RUNNING if self._container(instance).is_running() else power_state.SHUTDOWN
        return info

    def get_console_output(self, context: Any, instance: Instance) -> bytes:
        return self._container(instance).console()

    def attach_interface(self, context: Any, instance: Instance, image_meta: Any, vif: Any) -> None:
        raise NotImplementedError("a container gets its ports when it is made")

    def detach_interface(self, context: Any, instance: Instance, vif: Any) -> None:
        raise NotImplementedError("a container keeps its ports until it is deleted")
