"""Search by meaning. It needs the extra contextsync[semantic], and downloads a model only when told to embed."""
