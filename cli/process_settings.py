"""Settings of the Python process, for the command and for each of its workers."""

import atexit
import gc
import os
import sys


def configure_process() -> None:
    # A proof builds many small objects that stay alive. Collecting less often saves a fifth.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)  # or the exit would first free them all, one by one
    sys.set_int_max_str_digits(0)  # the loader limits a spec's numbers, but a run's can grow
    # By default Windows looks for programs such as git and node in the working directory first.
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
