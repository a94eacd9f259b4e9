"""Dump, diff and check models and checkpoints. Only the names in `__all__` are public."""

__version__ = "0.3.0"
__all__ = ["Diff", "Model", "ProtodumpError", "assert_same", "check", "diff", "dump", "info", "load", "view"]

# Not imported from `typing`: git starts this package twice for each revision that it shows.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from protodump.api import Diff, assert_same, check, diff, dump, info, load, view
    from protodump.base.errors import ProtodumpError
    from protodump.model.graph import Model
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'protodump' has no attribute {name!r}")
        from protodump import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
