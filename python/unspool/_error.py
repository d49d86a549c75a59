"""The exception that the extension module raises."""

from __future__ import annotations

# In the order of usp_status.
_KINDS = ("ok", "missing", "malformed", "unsupported", "argument", "memory", "system", "mismatch",
          "limit")


class Error(Exception):
    """An input cannot be used. The text is the library's, and names the file and the cause."""

    __module__ = "unspool"

    def __init__(self, message: str, status: int, system_error: int) -> None:
        super().__init__(message, status, system_error)
        #: "missing", "malformed", "unsupported", "argument", "system", "mismatch" or "limit".
        self.kind = _KINDS[status]
        #: Why the operating system refused, or None.
        self.errno = system_error or None

    def __str__(self) -> str:
        return str(self.args[0])
