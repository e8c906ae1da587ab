"""The process that runs a pool of django-q2 workers for each queue.

It exits, with all its children, when its standard input closes. The supervisor holds the other end of the
pipe, so no worker outlives it, even after SIGKILL.
"""

import os
import signal
import sys
import threading
import time

import django
from django.urls import get_resolver

GRACE_SECONDS = 3
WORKERS_PER_RESERVED_QUEUE = 2


def main() -> None:
    django.setup()
    get_resolver().check()  # imports every app once, before the workers fork
    from django_q.brokers import get_broker
    from django_q.cluster import Cluster
    from django_q.conf import Conf

    from metricis.jobs.queue import CLUSTER_VARIABLE, RESERVED_QUEUES, get_pool_name

    try:
        cluster_name, pools = os.environ[CLUSTER_VARIABLE], [Cluster()]
        pools[0].start()
        # `start` forks, so each pool keeps the `Conf` and the environment that it was started with.
        Conf.WORKERS, Conf.SCHEDULER = WORKERS_PER_RESERVED_QUEUE, False
        for queue in RESERVED_QUEUES:
            os.environ[CLUSTER_VARIABLE] = get_pool_name(cluster_name, queue)
            pools.append(Cluster(get_broker(queue)))
            pools[-1].start()
        sys.stdin.read()
        deadline = time.monotonic() + GRACE_SECONDS
        threads = [threading.Thread(target=pool.stop, daemon=True) for pool in pools]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
