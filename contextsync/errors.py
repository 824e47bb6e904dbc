"""Failures, sorted by what the user should do next. Each message names the cause and the remedy."""


class ContextSyncError(Exception):
    """Something failed, and the library is as it was before the failing step."""

    exit_code = 1


class UsageError(ContextSyncError):
    """The request is malformed or ambiguous: ask differently."""

    exit_code = 2


class NotFoundError(ContextSyncError):
    """The library holds no such conversation or passage."""


class SourceError(ContextSyncError):
    """A file to import cannot be read."""


class PassphraseError(ContextSyncError):
    """The vault's passphrase is missing, wrong or too weak."""

    exit_code = 3


class RemoteError(ContextSyncError):
    """The remote is unreachable or refusing: check access, or try later."""

    exit_code = 4


class IntegrityError(ContextSyncError):
    """The remote is damaged, rolled back or forked: do not trust it."""

    exit_code = 5
