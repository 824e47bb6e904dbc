"""The daemon. Scheduled tasks on Windows start it as `contextsync.daemon.process.run`."""
