"""A node that gives scripted answers."""

import itertools
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)  # shared, as in a cluster


class FakeNode(ThreadingHTTPServer):
    """Gives its answers in turn and repeats the last.

    An answer is a word of cases.json's retries, "drip" (a body that never ends), or a dict with a status and a body.
    """

    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.answers = list(answers)
        self.asked = []  # the targets of all requests but probes
        self.probes = []
        self.ready = True
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        node = self.server
        if self.path.startswith("/readyz"):
            node.probes.append(self.path)
            self.reply(*((200, "ready\n") if node.ready else (503, "")))
            return
        answer = node.answers[min(len(node.asked), len(node.answers) - 1)]
        node.asked.append(self.path)
        match answer:
            case {"status": status, "body": body}:
                self.reply(status, body, answer.get("retryAfter", ""))
            case "ok":
                count = int(self.path.partition("count=")[2])
                self.reply(200, "".join(f"{next(_ids)}\n" for _ in range(count)))
            case "down":
                self.close_connection = True
            case "cut":
                self.reply(200, "1\n", length=4)
                self.close_connection = True
            case "frozen":
                node.stopped.wait()
            case "drip":
                self.reply(200, "", length=60_000)
                while not node.stopped.wait(0.02):
                    self.wfile.write(b"1")
            case _:
                status, _, retry_after = answer.partition(" ")
                self.reply(int(status), json.dumps({"error": {"code": "scripted", "message": "why"}}), retry_after)

    def reply(self, status, body, retry_after="", length=None):
        self.send_response(status)
        self.send_header("Content-Length", length or len(body))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body.encode())

    def handle(self):
        with suppress(ConnectionError):  # the client has given up
            super().handle()

    def log_message(self, *arguments):
        pass
