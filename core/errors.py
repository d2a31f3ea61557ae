"""Telling a user's mistake from a bug."""


class UserError(Exception):
    """Something the user can put right. The message is one sentence that names the cause."""


def sentence_of(error: BaseException) -> str:
    """What to tell the user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename2 or error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
