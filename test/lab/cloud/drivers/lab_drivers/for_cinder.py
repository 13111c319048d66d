"""Volumes as sparse files, which Nova reaches through the image's stand-in for mount.nfs."""

import os
from typing import Any

from cinder.objects.volume import Volume
from cinder.volume.driver import VolumeDriver

DIRECTORY = "/var/lib/lab/volumes"
GIB = 1024**3
CAPACITY_GIB = 1_000_000


def path_of(volume: Volume) -> str:
    return os.path.join(DIRECTORY, volume.name)


def set_size(volume: Volume, size_gib: int) -> None:
    with open(path_of(volume), "ab") as file:
        file.truncate(size_gib * GIB)


class SparseFiles(VolumeDriver):
    def check_for_setup_error(self) -> None:
        os.stat(DIRECTORY)

    def get_volume_stats(self, refresh: bool = False) -> dict[str, object]:
        return {
            "driver_version": "1",
            "free_capacity_gb": CAPACITY_GIB,
            "reserved_percentage": 0,
            "storage_protocol": "NFS",
            "total_capacity_gb": CAPACITY_GIB,
            "vendor_name": "muster",
            "volume_backend_name": "lab",
        }

    def create_volume(self, volume: Volume) -> None:
        set_size(volume, volume.size)

    def clone_image(self, context: Any, volume: Volume, *image: Any) -> tuple[None, bool]:
        """Claims to have cloned the image, so that Cinder does not copy it. The volume stays empty."""
        set_size(volume, volume.size)
        return None, True

    def extend_volume(self, volume: Volume, new_size: int) -> None:
        set_size(volume, new_size)

    def delete_volume(self, volume: Volume) -> None:
        if os.path.exists(path_of(volume)):
            os.remove(path_of(volume))

    def initialize_connection(self, volume: Volume, connector: Any, **options: Any) -> dict[str, object]:
        share = {"export": f"localhost:{DIRECTORY}", "format": "raw", "name": volume.name}
        return {"driver_volume_type": "nfs", "data": share}

    # A local file needs no export.

    def create_export(self, context: Any, volume: Volume, connector: Any) -> None:
        pass

    def ensure_export(self, context: Any, volume: Volume) -> None:
        pass

    def remove_export(self, context: Any, volume: Volume) -> None:
        pass

    def terminate_connection(self, volume: Volume, connector: Any, **options: Any) -> None:
        pass
