"""Benchmarks. Run them from tests/, as docs/performance.md and docs/search.md show."""
