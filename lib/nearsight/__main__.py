"""The `nearsight` program: the command line, in a process that is ours alone."""

import atexit
import gc


def run() -> None:
    # Imports make a million objects that are never freed. Searching them for cycles, again and
    # again and once more at the exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from nearsight.cli import main

    main()


if __name__ == "__main__":
    run()
