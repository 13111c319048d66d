"""Collects garbage less often in every service. At the default rate that takes a fifth of Neutron's time."""

import gc

gc.set_threshold(50_000, 20, 20)
