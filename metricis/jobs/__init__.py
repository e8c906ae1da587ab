"""Background jobs: the queue, worker heartbeats and the cluster supervisor."""
