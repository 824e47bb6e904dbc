"""The local viewer: a small JSON API over History, and one page that needs no build."""
