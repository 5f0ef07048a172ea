"""A stand-in registry that fails as a row of shared_cases.ANSWERS says, and then recovers."""

import http.server
import json
import ssl
import threading

from harness.support import make_certificate

# Enough of a checkpoint for any client to take it as one.
CHECKPOINT = {"id": "ab" * 20, "project": "p", "run": "r", "step": 1, "attempt": "a", "kind": "regular"}
CHECKPOINT |= {"tags": [], "meta": {}, "metrics": {}, "files": []}


class FlakyRegistry(http.server.HTTPServer):
    """Gives `answer` to the first `failures` connections, and counts them all. Use it in a `with`.

    With `untrusted_in`, a folder for its key, it speaks TLS under a certificate that nobody has signed.
    """

    def __init__(self, answer=None, failures=0, retry_after=None, untrusted_in=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.failures, self.retry_after = answer, failures, retry_after
        self.tries = 0
        self.url = f"{'https' if untrusted_in else 'http'}://127.0.0.1:{self.server_port}"
        if untrusted_in:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*make_certificate(untrusted_in))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def get_request(self):
        self.tries += 1
        return super().get_request()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        flaky = self.server
        status, body = 200, json.dumps(CHECKPOINT)
        if flaky.tries <= flaky.failures:
            status, code, _ = flaky.answer
            body = json.dumps({"error": {"code": code, "message": "m", "hint": "h"}}) if code else "<html>No.</html>"
        if not status:
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if flaky.retry_after:
            self.send_header("Retry-After", flaky.retry_after)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass
