#!/usr/bin/env python3
"""Run the notebooks and write the results site. `--help` lists the options."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if find_spec("nearsight") is None:  # not this Python's, so try the one that `make` set up
        environment = Path(__file__).absolute().parent / ".venv"
        python = environment / "bin" / "python"
        if not python.exists() or Path(sys.prefix) == environment:
            sys.exit("Nearsight is not installed. Run 'make install' first.")
        os.execv(python, [str(python), *sys.argv])

    from nearsight.cli import main

    main(["study", *sys.argv[1:]])
