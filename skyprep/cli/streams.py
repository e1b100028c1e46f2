"""Keeping what libraries print out of a command's own output."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """Let through only what Python code writes to `sys.stderr`, such as progress.

    On a damaged file LibRaw and OpenEXR print lines of their own, with no switch to stop them, and
    one of those goes to standard output, where it would spoil `--json`.
    """
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(io.StringIO()))
        if sys.__stderr__ and sys.stderr is sys.__stderr__:
            # Left open, because a logger made inside the block goes on writing to it.
            ours = os.fdopen(
                os.dup(2), "w", 1, sys.__stderr__.encoding, "backslashreplace", closefd=False
            )
            stack.enter_context(redirect_stderr(ours))
            stack.callback(os.dup2, ours.fileno(), 2)
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 2)
            os.close(nowhere)
        yield
