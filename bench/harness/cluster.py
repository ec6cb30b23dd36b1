"""The Dask cluster of the tests and the benchmark: real processes, on the loopback address only."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator

import dask.config
from distributed import Client, LocalCluster

HOST = "127.0.0.1"
# Long enough for a machine that stalls. Past it, the workers retire and waiting tasks fail.
PATIENCE = "10 minutes"


@contextlib.contextmanager
def loopback_cluster(workers: int, memory_limit: int) -> Iterator[Client]:
    settings = {
        "distributed.comm.timeouts.connect": PATIENCE,
        "distributed.comm.timeouts.tcp": PATIENCE,
        "distributed.scheduler.worker-ttl": PATIENCE,
        "distributed.scheduler.no-workers-timeout": "3 minutes",
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        tempfile.TemporaryDirectory() as spilled,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            memory_limit=memory_limit,
            local_directory=spilled,
            host=HOST,
            dashboard_address=None,
            # Even without a dashboard, the scheduler would take port 8787 for its health checks.
            scheduler_kwargs={"dashboard_address": f"{HOST}:0", "idle_timeout": PATIENCE},
            lifetime=PATIENCE,
            death_timeout=PATIENCE,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
