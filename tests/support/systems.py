"""What differs between operating systems."""

import os

import pytest

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, shell scripts or a pseudo-terminal")


def is_private(path):
    """Windows has no modes. There, a file inherits the rights of the user's own folder."""
    return path.stat().st_mode & 0o777 == 0o600 if os.name == "posix" else path.is_file()
