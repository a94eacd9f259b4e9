"""Help with a word that was mistyped."""

from collections.abc import Iterable


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    choices = [str(each) for each in known]
    close = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Among too many to list, whatever the letter case."""
    import difflib

    by_lower_case = {name.lower(): name for name in sorted(known)}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5)
    return by_lower_case[close[0]] if close else None


def is_slip_for(word: str, meant: str) -> bool:
    """Whether two letters are swapped, or an inner one is left out or added. Erfc and Conv3D are no slips."""
    word, meant = word.lower(), meant.lower()
    short, long = sorted((word, meant), key=len)
    for at in range(len(long) - 1):
        if not long[at : at + 2].isalpha():
            continue
        if word != meant and long[:at] + long[at + 1] + long[at] + long[at + 2 :] == short:
            return True
        if at > 0 and long[at - 1].isalpha() and long[:at] + long[at + 1 :] == short:
            return True
    return False
