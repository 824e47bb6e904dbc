"""A stand-in for ChatGPT's web backend, on loopback, with a switch for each way in which it can fail."""

import gzip
import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from support.chats import FIXTURES

TOKEN = "obviously-fake-bearer-value"
SIGNATURE = "obviously-fake-signature"
PICTURE = (FIXTURES / "web" / "chatgpt-single" / "file-SampleA-my sketch.png").read_bytes()
HTML = {"Content-Type": "text/html"}
FRONT_PAGE = f"""<script>fetch("/backend-api/me", {{headers: {{Authorization: "Bearer {TOKEN}"}}}})</script>"""

FAULTS = {
    "expired": (401, {}, b'{"detail": "expired"}'),
    "challenge": (403, HTML, b"<title>Just a moment...</title>"),
    "login page": (200, HTML, b"<title>Log in</title>"),
    "not found": (404, {}, b'{"detail": {"code": "conversation_not_found"}}'),
    "inaccessible": (404, {}, b'{"detail": {"code": "conversation_inaccessible"}}'),
    "limited": (429, {"Retry-After": "7"}, b"{}"),
    "limited silently": (429, {}, b"{}"),
    "broken": (500, {}, b"{}"),
    "no mapping": (200, {}, b'{"messages": []}'),
    "file error": (200, {}, b'{"status": "error", "error_code": "gone"}'),
    "page": (200, HTML, b"<p>Sign in"),
    "too large": (200, {"Content-Type": "image/png"}, PICTURE + bytes(2 << 20)),
    "too large, unannounced": (200, {"Content-Type": "image/png", "Content-Length": None}, PICTURE + bytes(2 << 20)),
    "too large, packed": (
        200,
        {"Content-Type": "image/png", "Content-Encoding": "gzip"},
        gzip.compress(bytes(2 << 20)),
    ),
    "unannounced": (200, {"Content-Type": "image/png", "Content-Length": None}, PICTURE),
    "packed": (200, {"Content-Type": "image/png", "Content-Encoding": "gzip"}, gzip.compress(PICTURE)),
    "redirect": (302, {"Location": "/elsewhere"}, b""),
}


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def reset(self, chats):
        self.chats, self.requests = chats, []
        self.faults = {"front": [], "list": [], "detail": [], "file": [], "download": []}
        """For each endpoint, the faults with which its next requests are answered."""
        self.is_signed_in, self.has_total, self.after_page = True, True, lambda items: items

    def fetched(self):
        return [unquote(path.rpartition("/")[2]) for path in self.requests if "/conversation/" in path]

    def listing(self, query):
        chats = [chat for chat in self.chats if json.dumps(bool(chat.get("is_archived"))) == query["is_archived"]]
        chats.sort(key=lambda chat: -chat["update_time"])
        items = [
            {"id": chat["conversation_id"], "update_time": datetime.fromtimestamp(chat["update_time"], UTC).isoformat()}
            | chat.get("listed", {})
            for chat in chats[int(query["offset"]) :][: int(query["limit"])]
        ]
        return {"items": self.after_page(items)} | ({"total": len(chats)} if self.has_total else {})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (_, _, path, query, _) = self.server, urlsplit(self.path)
        server.requests.append(path)
        routes = {
            "": "front",
            "conversations": "list",
            "conversation": "detail",
            "files": "file",
            "estuary": "download",
        }
        endpoint = routes.get(path.removeprefix("/backend-api").split("/")[1])
        fault = server.faults[endpoint].pop(0) if server.faults.get(endpoint) else None
        if fault == "stall":
            time.sleep(1.5)
        elif fault:
            self.reply(*FAULTS[fault])
        elif endpoint == "front":
            self.reply(200, HTML, FRONT_PAGE.encode() * server.is_signed_in)
        elif self.headers["Authorization"] != f"Bearer {TOKEN}" or not endpoint:
            self.reply(*FAULTS["expired"])
        elif endpoint == "download":
            self.reply(200, {"Content-Type": "image/png"}, PICTURE)
        else:
            self.reply(200, {}, json.dumps(self.document(endpoint, path, dict(parse_qsl(query)))).encode())

    def document(self, endpoint, path, query):
        if endpoint == "list":
            return self.server.listing(query)
        if endpoint == "file":
            return {
                "status": "success",
                "download_url": f"{self.server.url}/backend-api/estuary/content?sig={SIGNATURE}",
            }
        chat = next(chat for chat in self.server.chats if chat["conversation_id"] == unquote(path.rpartition("/")[2]))
        return {name: value for name, value in chat.items() if name != "id"}

    def reply(self, status, headers, body):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | headers).items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
