"""The vault format and its trust decisions, as docs/protocol.md specifies them.

Bytes go in and verified values come out. Nothing here touches files, SQLite, Git, the clock or the network.
The format is stable; these modules are internal to contextsync.
"""
