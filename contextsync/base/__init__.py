"""What every layer needs: files, locks, settings, text and time."""
