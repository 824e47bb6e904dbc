import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# An allowlist, because every agent has its own variable that points at real history.
HARMLESS_VARIABLES = {"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "LANG", "TMPDIR", "TEMP", "TMP"}


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the real home folder, Git settings and keychain."""
    home = tmp_path_factory.mktemp("home")
    for name in os.environ.keys() - HARMLESS_VARIABLES - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("CONTEXTSYNC_HOME", str(home / "contextsync"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    return home
