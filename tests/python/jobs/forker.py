"""Imports torch once, and then forks a real process for each script that it is asked to run. Speaks JSON Lines."""

import ctypes
import gc
import importlib
import json
import os
import runpy
import signal
import sys

PR_SET_PDEATHSIG = 1


def serve():
    """Returns only in a child, with its request."""
    statuses = {}
    for line in sys.stdin:
        request = json.loads(line)
        reply = None
        if "load" in request:
            importlib.import_module(request["load"])
        elif "status" in request:
            pid = request["status"]
            if pid not in statuses and (ended := os.waitpid(pid, os.WNOHANG))[0]:
                statuses[pid] = os.waitstatus_to_exitcode(ended[1])
            reply = statuses.get(pid)
        else:
            gc.freeze()  # or each child would go through all of torch as it ends
            if not (reply := os.fork()):
                return request
        print(json.dumps(reply), flush=True)
    sys.exit()


for module in ("torch", "torch._dynamo", "torch.distributed.checkpoint"):
    importlib.import_module(module)
job = serve()
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(os.open(job["log"], os.O_WRONLY | os.O_APPEND), 1)
os.dup2(1, 2)
os.environ.update({name: str(value) for name, value in job["env"].items()})
sys.argv = [str(word) for word in job["start"]]
if sys.argv[0].endswith(".py"):
    runpy.run_path(sys.argv[0], run_name="__main__")
else:
    runpy.run_module(sys.argv[0], run_name="__main__")
