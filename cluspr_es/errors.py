"""Failures, named for what the user does next. Each carries the exit code of the command line."""


class ClusprError(Exception):
    exit_code = 1


class UsageError(ClusprError):
    """An option, a name or an input is wrong."""

    exit_code = 2


class QueryError(UsageError):
    """A query is malformed or past a limit."""


class NotFoundError(UsageError):
    """No such collection, document or topic."""


class ModelError(UsageError):
    """The collection's model cannot be had on this machine."""


class StoreError(ClusprError):
    """The store cannot be reached, or refuses."""

    exit_code = 4


class WrongKeyError(ClusprError):
    """The key is missing, unsafe, locked or not this collection's."""

    exit_code = 5


class IntegrityError(ClusprError):
    """Stored data was altered or is missing."""

    exit_code = 6


class RollbackError(IntegrityError):
    """The store shows an older collection than this machine has seen."""


class BusyError(ClusprError):
    """Another writer holds the collection."""

    exit_code = 7


class DeadlineError(ClusprError):
    """A search ran out of time, or was called off."""

    exit_code = 4
