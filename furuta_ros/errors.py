"""Mistakes and warnings that are shown to the user as one message."""

import contextlib
import difflib
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
"""What code raises on data that has another shape than it expects."""


class UserError(ValueError):
    """Something that the user can put right. Commands print it and exit 2, with no traceback."""


class UserNotice(UserWarning):
    """Allowed, but probably not what the user wants."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """The error for a mistyped name: it suggests the nearest valid one, or lists them all."""
    choices = sorted(valid)
    near = difflib.get_close_matches(name.lower(), choices, n=1)
    near = near or [choice for choice in choices if choice.startswith(name.lower() + "_")]
    advice = f"did you mean '{near[0]}'?" if near else f"valid ones are {', '.join(choices)}"
    return UserError(f"unknown {kind} '{name[:80]}'; {advice}")


@contextlib.contextmanager
def reading(path: object, verb: str = "") -> Iterator[None]:
    """Name `path` if it cannot be read. With a `verb`, name it in each `UserError` too."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from None
    except UserError as error:
        raise UserError(f"cannot {verb} {path}: {error}" if verb else str(error)) from None


def show_notices_plainly() -> None:
    """Print each `UserNotice` as one line, without Python's file name and source line."""
    standard = warnings.formatwarning

    def plain(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> str:
        if issubclass(category, UserNotice):
            return f"Warning: {message}\n"
        return standard(message, category, *where, **more)

    warnings.formatwarning = plain


def warn(text: str) -> None:
    """Tell the user of something doubtful, and go on."""
    warnings.warn(text, UserNotice, stacklevel=2)
