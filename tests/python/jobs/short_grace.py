"""short_grace.py FILE ARGUMENT...: the real torchrun, whose 30 s from SIGTERM to SIGKILL end once FILE exists."""

import os
import sys
import time

from torch.distributed import run
from torch.distributed.elastic.multiprocessing import api


class Clock:
    """Stands in for the module `time`. torchrun reads it once for its deadline, and again for the time that is left."""

    readings = 0

    def __getattr__(self, name):
        return getattr(time, name)

    def monotonic(self):
        self.readings += 1
        while self.readings > 1 and not os.path.exists(end_of_grace):
            time.sleep(0.01)
        return self.readings * 30


end_of_grace = sys.argv[1]
api.time = Clock()
run.main(sys.argv[2:])
