"""Running an installation: the server, the demo, backups and metrics."""
