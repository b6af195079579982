"""Errors that callers are meant to catch. Each message is one line that names the cause."""


class SaysoError(Exception):
    pass


class BadInputError(SaysoError, ValueError):
    """Audio, a list, an id or a setting that cannot be used as given."""


class UndecodableError(SaysoError):
    """Bytes that are not a message or template that this version can read."""


class ServiceError(SaysoError):
    """The broker or the database cannot be used."""
