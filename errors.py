"""The one exception that reaches users as a message, without a traceback."""


class UserError(Exception):
    """Something that the user can put right. The message names the file, row or flag."""
