"""Spares cloud-init, which starts four times in each boot, the collection of garbage while it imports and as it exits."""

import atexit
import gc

gc.set_threshold(50_000, 20, 20)
atexit.register(gc.freeze)
