import pytest

from support.sessions import checkout, commit


@pytest.fixture
def work(laptop, monkeypatch):
    """The laptop's home, with ~/work/shop, which syncs, and ~/work/payroll, which does not."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(laptop.folder))
    for name in ("shop", "payroll"):
        commit(checkout(laptop.folder / "work" / name, f"acme/{name}"), "Files", {f"{name}.csv": name})
    laptop.removals.set_local_only(project="~/work/payroll")
    return laptop.folder / "work"
