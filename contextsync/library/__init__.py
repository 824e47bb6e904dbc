"""The SQLite library. No SQL lives anywhere else.

A conversation has copies, one for each device that imported it. A message that copies agree on is stored once,
with a holding for each of them. Where they disagree, each variant is kept and the winner is marked as shown,
so that withdrawing one copy uncovers what the others hold.
"""
