"""A real SSH server on loopback, behind a link that can be slow, down, or cut after so many bytes."""

import getpass
import os
import select
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


@contextmanager
def sshd(folder):
    """Yield the port of a server that accepts the key `user` in the folder."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program or (os.geteuid() == 0 and not Path("/run/sshd").is_dir()):
        pytest.skip("needs OpenSSH's sshd, and as root its folder /run/sshd")
    for name in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM no\n"
        f"PermitUserRC no\nKexAlgorithms curve25519-sha256\nSetEnv HOME={folder} ZDOTDIR={folder}\n"
        "AcceptEnv GIT_PROTOCOL\n"
    )
    with subprocess.Popen([program, "-D", "-e", "-f", folder / "sshd_config"], stderr=subprocess.DEVNULL) as process:
        for _ in range(100):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        try:
            yield port
        finally:
            process.terminate()


def ssh_command(folder, key="user"):
    return (
        f"ssh -F none -i {folder / key} -o IdentitiesOnly=yes -o StrictHostKeyChecking=no "
        f"-o UserKnownHostsFile={folder}/known -o LogLevel=error"
    )


def ssh_url(port, repo):
    return f"ssh://{getpass.getuser()}@127.0.0.1:{port}{repo}"


class Link:
    def __init__(self, target, delay=0):
        self.delay = delay
        """Seconds before each connection is put through."""
        self.cut_after, self.is_down, self.goes_down_when_cut, self.carried = None, False, False, 0
        self._target, self._server = target, socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._connect, args=(self._server.accept()[0],), daemon=True).start()

    def _connect(self, near):
        with suppress(OSError), near:
            if not self.is_down:
                time.sleep(self.delay)
                with socket.create_connection(("127.0.0.1", self._target)) as far:
                    self._relay({near: far, far: near})

    def _relay(self, other):
        count = 0
        for end in other:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            for end in select.select(list(other), [], [])[0]:
                if not (data := end.recv(16384)):
                    return
                count, self.carried = count + len(data), self.carried + len(data)
                if self.cut_after and count > self.cut_after:
                    self.is_down = self.goes_down_when_cut
                    return
                other[end].sendall(data)
