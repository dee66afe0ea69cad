"""A pool with no model to load, so that a worker starts in a moment. Run it with some items."""

import os
import sys
import threading

from cricshot.batch.executor import make_executor
from cricshot.batch.worker import LocalWorker, ModelInfo


def load(fingerprint=str):
    return LocalWorker(None, ModelInfo("toy", (), str(fingerprint())))


def work(model, item):
    if item == "kills":
        os._exit(1)
    if item == "endless":
        # In one write. An unbuffered `print` makes two, between which another worker's can come.
        os.write(sys.stdout.fileno(), b"working\n")
        threading.Event().wait()
    return os.getpid() if item == "pid" else os.environ.get(item, item)


def job(worker, item):
    return worker.run(work, item)


if __name__ == "__main__":
    from types import SimpleNamespace
    from unittest.mock import patch

    from cricshot.batch.worker import PackedModel

    with patch.object(PackedModel, "read", lambda model: SimpleNamespace(load=load)):
        try:
            with make_executor(None, workers=2) as executor:
                list(executor.map(job, sys.argv[1:], 4))
        except KeyboardInterrupt:
            sys.exit(130)
