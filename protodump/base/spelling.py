"""Help with a word that was mistyped."""

from collections.abc import Iterable


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    choices = [str(each) for each in known]
    close = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"
