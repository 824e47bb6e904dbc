"""From what someone typed to the passages that they meant. docs/search.md explains the ranking."""
