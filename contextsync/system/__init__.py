"""What fits contextsync into a machine: its clients, the background service, and the doctor."""
