"""The one exception that means "not a bug"."""


class UserError(Exception):
    """Something the user can put right. The message is one sentence that names the cause."""
