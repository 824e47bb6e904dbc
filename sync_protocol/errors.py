"""Why bytes from a remote were not believed. Messages state the cause; the caller adds the remedy."""


class ProtocolError(Exception):
    pass


class DamageError(ProtocolError):
    """A file is missing, or is not what a key holder wrote in that place."""


class RollbackError(ProtocolError):
    """The vault is authentic, but lacks something that this device has seen."""


class OtherVaultError(ProtocolError):
    """The remote holds a different vault from the one this device joined."""


class WrongPassphraseError(ProtocolError):
    pass


class UnknownKeyError(ProtocolError):
    """The vault is sealed under a key that this device does not have."""


class NewerFormatError(ProtocolError):
    """A later release wrote this. Skipping it could lose history, so it is never skipped."""
