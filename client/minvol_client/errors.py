"""What the client raises. Wherever the server has a message, it is the server's own."""

from minvol import InputError, MinvolError


class ServerError(MinvolError):
    """The server cannot be reached, or will not do this. `status` is None without an answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Refused(ServerError, InputError):
    """The data or an option cannot be used: an `InputError`, as from `minvol.factorize`."""

    def __init__(self, message: str, status: int | None = None, field: str | None = None) -> None:
        super().__init__(message, status)
        self.field = field


class JobFailed(MinvolError):
    """The job failed or was cancelled."""
