"""Times processes side by side on a machine whose speed drifts.

On a shared machine, the same work can take a quarter longer from one second to the next. So the processes run
at the same time on one core, where the kernel gives them turns of a few milliseconds and they meet the same
conditions. A process's time is its wall time, less the time that it stood in line for the core. Waiting for
anything else, such as the recorder's writer or the sealing of the file, counts.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path


def own_time():
    waited = int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    return time.perf_counter() - waited / 1e9


def timed(recording, work):
    """In a child: waits for the others to be ready, then times `work` inside the context manager `recording`."""
    print(flush=True)
    sys.stdin.readline()
    start = own_time()
    with recording:  # the writer's thread starts here, and stays free to use another core
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        work()
    return own_time() - start


def side_by_side(commands):
    """Starts each (words, options), lets them go at once, and gives the JSON that each prints."""
    with contextlib.ExitStack() as stack:
        children = [
            stack.enter_context(
                subprocess.Popen([*map(str, words)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
            )
            for words, options in commands
        ]
        for child in children:
            child.stdout.readline()
        for child in children:
            child.stdin.close()
        return [json.loads(child.stdout.read()) for child in children]
