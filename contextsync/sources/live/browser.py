"""Make the requests from a page in a real browser, where the user has signed in. Nothing is disguised."""

import base64
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from contextsync.errors import SourceError
from contextsync.sources.live.responses import CHALLENGED, is_challenge
from contextsync.sources.live.transport import NoAnswerError, Reply, stored_token

if TYPE_CHECKING:
    from playwright.sync_api import Page, Request

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge", "brave-browser")
_INSTALLED = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_SIGN_IN_SECONDS = 600
_FETCH = """async ({url, token, limit, milliseconds}) => {
    try {
        const reply = await fetch(url, {
            headers: {Authorization: `Bearer ${token}`, Accept: "application/json"},
            redirect: "manual", cache: "no-store", signal: AbortSignal.timeout(milliseconds),
        });
        const head = {status: reply.status || 302, headers: Object.fromEntries(reply.headers)};
        if (Number(reply.headers.get("content-length")) > limit) return head;
        const pieces = [];
        let size = 0;
        for (const reader = reply.body?.getReader(); reader; ) {
            const {done, value} = await reader.read();
            if (done) break;
            if ((size += value.length) > limit) return reader.cancel().then(() => head);
            pieces.push(value);
        }
        const encoder = new FileReader();
        await new Promise(resolve => { encoder.onload = resolve; encoder.readAsDataURL(new Blob(pieces)); });
        return {...head, body: encoder.result.split(",")[1] ?? ""};
    } catch (error) {
        return {failure: error.name};
    }
}"""


@dataclass
class Browser:
    renewal = "Sign in again with `contextsync import chatgpt-live --sign-in`."

    _page: "Page"
    _base: str
    _timeout: float
    _token: str = ""

    def get(self, path: str, limit: int) -> Reply:
        from playwright.sync_api import Error

        if not self._is_ours(self._page.url):  # The token must not be handed to another site's page.
            raise SourceError(f"The browser was sent away from ChatGPT. {self.renewal}")
        request = {"url": self._base + path, "token": self._token, "limit": limit, "milliseconds": self._timeout * 1000}
        try:
            reply = self._page.evaluate(_FETCH, request)
        except Error:
            raise NoAnswerError(timed_out=False) from None
        if "failure" in reply:
            raise NoAnswerError(timed_out=reply["failure"] in ("TimeoutError", "AbortError"))
        return Reply(reply["status"], reply["headers"], base64.b64decode(reply["body"]) if "body" in reply else None)

    def connect(self, *, sign_in: bool) -> None:
        """Take the token from the site's own requests, so that we make none beyond the three."""
        self._token = "" if sign_in else stored_token()
        self._page.on("request", self._overhear)
        front = self._page.goto(self._base, wait_until="domcontentloaded", timeout=max(self._timeout, 20) * 1000)
        # A signed-in page also mentions Cloudflare's scripts, so only a refusal's text counts.
        if front and is_challenge(Reply(front.status, front.headers, b"" if front.ok else front.body())):
            raise SourceError(CHALLENGED)
        deadline = time.monotonic() + (_SIGN_IN_SECONDS if sign_in else self._timeout)
        while not self._token:
            if time.monotonic() > deadline:
                raise SourceError(f"This browser profile is not signed in to ChatGPT. {self.renewal}")
            self._page.wait_for_timeout(100)

    def _overhear(self, request: "Request") -> None:
        header = request.headers.get("authorization", "")
        if not self._token and request.url.startswith(f"{self._base}/backend-api/") and header.startswith("Bearer "):
            self._token = header.removeprefix("Bearer ")

    def _is_ours(self, url: str) -> bool:
        return f"{url}/".startswith(f"{self._base}/")


@contextmanager
def open_browser(base: str, profile: Path, program: str, timeout: float, *, sign_in: bool) -> Iterator[Browser]:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError as error:
        raise SourceError("Reading ChatGPT live needs an extra. In a clone, run `pip install '.[live]'`.") from error
    has_screen = sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if sign_in and not has_screen:
        raise SourceError("Signing in opens a window, and there is no screen. Use --transport direct instead.")
    with sync_playwright() as playwright:
        try:
            context = playwright.chromium.launch_persistent_context(
                profile,
                executable_path=find_browser(program),
                headless=not sign_in,
                chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),  # Chromium refuses it to root.
                args=_QUIET,
            )
            with context:
                browser = Browser(context.pages[0] if context.pages else context.new_page(), base, timeout)
                browser.connect(sign_in=sign_in)
                yield browser
        except Error:
            raise SourceError(
                "The browser could not be started, could not reach ChatGPT, or was closed. Check your connection, "
                "close any other live import, and try again."
            ) from None


def find_browser(chosen: str = "") -> str:
    found = next(filter(None, map(shutil.which, [chosen] if chosen else [*_PROGRAMS, *_INSTALLED])), None)
    if found is None:
        raise SourceError(
            "No Chrome, Chromium, Edge or Brave was found. Install one, or give its path as browser under "
            "[chatgpt_live] in settings.toml."
        )
    return found
