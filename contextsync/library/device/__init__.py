"""What this device has chosen or remembers. None of it is synced."""
