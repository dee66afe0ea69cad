"""A disk that fills up, without the right to mount one."""

import resource
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def room_for(size):
    """No file of this process may grow past so many bytes. Python ignores the signal for it."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # An import in the meantime would leave a cut-off .pyc file.
    with patch("sys.dont_write_bytecode", True):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
