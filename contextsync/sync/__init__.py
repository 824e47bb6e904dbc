"""Push and pull through a Git remote, as docs/protocol.md specifies."""
