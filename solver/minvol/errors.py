"""The exceptions that minvol raises on purpose."""


class MinvolError(Exception):
    """Root of every exception that minvol raises on purpose."""


class InputError(MinvolError, ValueError):
    """The data or an option cannot be used. The message names the cause and the fix."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # the option at fault or the one that settles it, where there is one
