"""The work that goes on by itself."""
