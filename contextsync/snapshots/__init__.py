"""Unfinished code on this device: taking snapshots of checkouts, keeping them, and applying them. No network."""
