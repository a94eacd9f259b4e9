"""The errors that a user can act on. Any other exception is a fault in protodump."""


class ProtodumpError(Exception):
    """Bad input or bad usage. The message names the file, the cause and the fix."""


class NotAModel(ProtodumpError):
    """A readable file that holds something else. A diff of folders passes over these."""


class Unreadable(ProtodumpError):
    """Bytes that a model refers to cannot be had. The rest of the model still stands."""


class Malformed(ProtodumpError):
    """A parser met bytes that break its format. The loader adds the file's name."""
