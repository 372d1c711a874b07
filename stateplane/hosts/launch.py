"""The script that a host runs. Users' settings hold its path, so it must never move."""

import sys

if __name__ == "__main__":
    import os

    folder = os.path.dirname(os.path.dirname(__file__))
    # An empty package stands in for the real one, whose public names load the whole core.
    sys.modules["stateplane"] = package = type(sys)("stateplane")
    package.__path__ = [folder]
    sys.path.append(os.path.dirname(folder))

    from stateplane.hosts.hook import main

    main(*sys.argv[1:3])
    sys.stdout.flush()
    # Tidying up would take a tenth of the whole time.
    os._exit(0)
