class Error(RuntimeError):
    """Any failure of kiln. Its message names the cause and the way out."""

    __module__ = "kiln"


class InvalidInput(Error, ValueError):
    """A wrong name, shape, stride, device, argument or file."""

    __module__ = "kiln"


class InvalidType(InvalidInput, TypeError):
    """A wrong dtype, an object that is no tensor, or a missing or unknown argument."""

    __module__ = "kiln"


class Unavailable(Error):
    """A device, driver or compiler is missing or too old."""

    __module__ = "kiln"


class OutOfMemory(Error, MemoryError):
    """The device's memory or the host's ran out."""

    __module__ = "kiln"
