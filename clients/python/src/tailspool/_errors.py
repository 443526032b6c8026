"""One class for each thing that a program can do about a failure. No message holds the token."""


class Error(Exception):
    """`status` and `code` are the server's, where it gave them; `retry_after` is in seconds."""

    def __init__(
        self, message: str, *, status: int | None = None, code: str | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after


class InvalidInput(Error, ValueError):
    """A name, setting, pattern or record is wrong. The same call will fail again."""


class InvalidCursor(Error):
    """The cursor is not one of this stream, subject and filters."""


class Denied(Error):
    """The server does not know the token, or the token does not allow this."""


class NotFound(Error):
    """There is no such stream within the token's reach."""


class BatchConflict(Error):
    """The batch is neither new nor a recent repeat."""


class Unavailable(Error):
    """The server could not be reached, or was busy. The same call may work later."""


class Unsupported(Error):
    """The answer was not a Tailspool server's."""
