"""Telling a user's mistake from a bug."""

from collections.abc import Callable


class UserError(Exception):
    """Something the user can put right. The message is one sentence that names the cause."""


class UnsavedError(UserError):
    """A run could not be saved anywhere. It is still in memory, and `retry` tries again."""

    def __init__(self, message: str, retry: Callable[[], None]) -> None:
        super().__init__(message)
        self.retry = retry


def printable(text: str) -> str:
    """With a question mark for each byte of a file's name that is not UTF-8."""
    return text.encode(errors="replace").decode()


def sentence_of(error: BaseException) -> str:
    """What to tell the user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename2 or error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
