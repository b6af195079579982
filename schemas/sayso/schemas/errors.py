"""Errors that callers are meant to catch. Each message is one line that names the cause."""


class SaysoError(Exception):
    pass


class BadInputError(SaysoError, ValueError):
    """Audio, a list, an id or a setting that cannot be used as given."""


class NotFoundError(BadInputError):
    """No speaker, session, attempt or entry has that id."""


class ConflictError(BadInputError):
    """The request does not fit what is already stored."""


class DeniedError(SaysoError):
    """A key, token or signature is missing or wrong."""


class ForbiddenError(DeniedError):
    """The key is good, but its roles do not allow this."""


class UndecodableError(SaysoError):
    """Bytes that are not a message or template that this version can read."""


class ServiceError(SaysoError):
    """The broker, the database or the gateway cannot be used."""


class BusyError(ServiceError):
    """The service is full or behind. Nothing was done, so it is safe to try again shortly."""


class TooFastError(BusyError):
    """This key has sent more requests than its rate allows."""
