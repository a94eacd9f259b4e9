"""The errors that a user can act on. Any other exception is a fault in protodump."""


class ProtodumpError(Exception):
    """Bad input or bad usage. The message names the file, the cause and the fix."""


class NotAModel(ProtodumpError):
    """A readable file that holds something else. A diff of folders passes over these."""


class UnreadFormat(NotAModel):
    """A model, in a format that has no reader. A diff of folders passes over it only if its bytes are equal."""


class MissingExtra(UnreadFormat):
    """A model whose reader needs a package that is not installed. The loader adds the file's name."""


class ModelOrData(UnreadFormat):
    """Arrays or raw bytes, which may be weights. A change in them stops a diff, and `check` only names them."""


class Unreadable(ProtodumpError):
    """Bytes that a model refers to cannot be had. The rest of the model still stands."""


class NotLent(Unreadable):
    """A side file of a model that came without its folder. It may well be where it belongs."""


class Unresolved(Unreadable):
    """A pointer whose content is not here, a submodule, or a folder that cannot be listed."""

    def __init__(self, message: str, identity: str | None = None) -> None:
        super().__init__(message)
        self.identity = identity  # equal for equal content


class Malformed(ProtodumpError):
    """A parser met bytes that break its format. The loader adds the file's name."""
