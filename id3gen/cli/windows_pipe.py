"""Raise `BrokenPipeError` for a closed pipe on Windows, where the write fails with EINVAL."""

import errno
import io
import os
from collections.abc import Buffer


class _PipeFile(io.FileIO):
    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def open_pipe_writer(descriptor: int) -> io.TextIOWrapper[io.BufferedWriter]:
    """Return a text stream that writes to `descriptor`, and does not close it."""
    return io.TextIOWrapper(io.BufferedWriter(_PipeFile(descriptor, "w", closefd=False)), "utf-8")
