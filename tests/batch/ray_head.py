"""Runs a Ray cluster of one machine, and prints its address, until standard input is closed.

It stays on loopback and off the network, given the settings in `test_cluster.py`.
"""

import sys
from unittest.mock import patch

import psutil
import ray

# With the dashboard and the statistics both off, Ray still starts the dashboard's process, which
# asks three clouds' metadata addresses where it is. It has no switch for that.
with patch("ray._private.node.Node.start_api_server"):
    cluster = ray.init(
        "local",
        num_cpus=1,
        num_gpus=0,
        include_dashboard=False,
        object_store_memory=2**27,
        _temp_dir=sys.argv[1],
    )
print("address:", cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
# Ray's agents would notice only after some seconds that it has gone.
started = psutil.Process().children(recursive=True)
ray.shutdown()
for process in psutil.wait_procs(started, 0)[1]:
    process.kill()
