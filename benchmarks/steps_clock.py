"""The clock that times training steps.

On one core (`taskset -c 0`) it is the process's CPU time, which other work hardly disturbs.
"""

import os
import time

now = time.process_time if len(os.sched_getaffinity(0)) == 1 else time.perf_counter
