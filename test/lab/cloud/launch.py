"""launch.py PROGRAM [ARGUMENT...]: runs an OpenStack program through its Python entry point.

The image leaves out the packages that hold these programs' scripts, as they set each service up for systemd.
"""

import functools
import sys
from importlib import metadata


def quicken_neutron() -> None:
    """Halves Neutron's processor time, most of which goes into building the same queries again. Its answers stay the same."""
    # Only now, so that the program has had eventlet patch the standard library first.
    import sqlalchemy
    from sqlalchemy.orm import RelationshipProperty
    from sqlalchemy.orm.strategies import SelectInLoader

    # A row's children are then read by their parent's key, and not through a copy of the parent's query.
    RelationshipProperty.strategy_for(lazy="subquery")(SelectInLoader)
    sqlalchemy.create_engine = functools.partial(sqlalchemy.create_engine, query_cache_size=10_000)


if __name__ == "__main__":
    # A service finds its settings by the name in argv[0].
    sys.argv = sys.argv[1:]
    program = metadata.entry_points(group="console_scripts")[sys.argv[0]].load()
    if sys.argv[0] == "neutron-server":
        quicken_neutron()
    sys.exit(program())
