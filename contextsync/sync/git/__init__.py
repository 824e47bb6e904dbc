"""The one kind of remote: a Git repository, reached by running Git."""
