"""Failures that a person or a model can act on. Each message names the cause and the next step."""


class IccoderError(Exception):
    """The work failed, or was refused."""

    exit_code = 1


class UsageError(IccoderError):
    exit_code = 2


class EnvironmentFault(IccoderError):
    """The machine or the network is at fault, not the request."""

    exit_code = 3


class Cancelled(IccoderError):
    exit_code = 130

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


def describe_os_error(error: OSError) -> str:
    return error.strerror or str(error)
