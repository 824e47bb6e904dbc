"""One module per provider: files in, conversations out. Nothing here redacts, stores or writes."""
