"""A write to standard output that fails with EINVAL is a closed pipe."""

import os

import pytest

from id3gen.cli.windows_pipe import open_pipe_writer


def test_text_reaches_an_open_pipe():
    read_descriptor, write_descriptor = os.pipe()
    with open_pipe_writer(write_descriptor) as stream:
        stream.write("é")
    os.close(write_descriptor)
    with open(read_descriptor, "rb") as reader:
        assert reader.read() == "é".encode()


@pytest.mark.skipif(not hasattr(os, "eventfd"), reason="requires Linux")
def test_einval_becomes_broken_pipe_error():
    descriptor = os.eventfd(0)  # A write of fewer than 8 bytes fails with EINVAL.
    with pytest.raises(BrokenPipeError), open_pipe_writer(descriptor) as stream:
        stream.write("x")
    os.close(descriptor)
