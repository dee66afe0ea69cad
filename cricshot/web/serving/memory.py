"""Gives memory that has been freed back to the system."""

import ctypes
import platform


def give_back_memory() -> None:
    """glibc keeps a long clip's memory for the thread that used it, so peaks would add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
