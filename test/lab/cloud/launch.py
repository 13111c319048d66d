"""launch.py PROGRAM [ARGUMENT...]: runs an OpenStack program through its Python entry point.

The image leaves out the packages that hold these programs' scripts, as they set each service up for systemd.
"""

import sys
from importlib import metadata

if __name__ == "__main__":
    # A service finds its settings by the name in argv[0].
    sys.argv = sys.argv[1:]
    program = metadata.entry_points(group="console_scripts")[sys.argv[0]].load()
    # Only now, so that the program has had eventlet patch the standard library first.
    import tuning

    tuning.apply(sys.argv[0])
    sys.exit(program())
