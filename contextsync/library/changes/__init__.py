"""Everything that adds, changes or removes records. `writer.py` is the one way in."""
