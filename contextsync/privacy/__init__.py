"""What may leave this device: a transcript's traces become evidence, and evidence and rules give a verdict."""
