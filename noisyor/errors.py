"""The error that users are meant to read."""


class InputError(ValueError):
    """A fault in the user's data or settings. The message names the cause and the remedy.

    Examples
    --------
    >>> issubclass(noisyor.InputError, ValueError)
    True
    """


def require(condition: object, message: str) -> None:
    """Raise an `InputError` unless `condition` holds."""
    if not condition:
        raise InputError(message)
