"""An S3 server in memory, for the faults that real ones show only by chance. It checks signatures and checksums.

    s3.script("part", error(503, "SlowDown"), drop)    # what the next two requests for a part meet
    with s3.always("get", error(500)): ...

The operations are get, put, delete, list, create, part, complete, abort and uploads; "any" matches all. A fault is a
function of the exchange: it may call `exchange.perform()` for the reply that S3 would give, and returns the reply to
send, or None to close the connection without one.
"""

import base64
import contextlib
import dataclasses
import re
import secrets
import threading
import time
import zlib
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from harness.s3 import BUCKET, S3Server, signature
from harness.support import sha256

PAGE_KEYS = 3
SMALLEST_PART = 5 << 20
ENCRYPTION_HEADERS = ("x-amz-server-side-encryption", "x-amz-server-side-encryption-aws-kms-key-id")


@dataclasses.dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = dataclasses.field(default_factory=dict)
    cut_after: int | None = None


def _document(root, inner):
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}>{inner}</{root}>'.encode()


def _refusal(status, code):
    return Reply(status, _document("Error", f"<Code>{code}</Code><Message>As scripted.</Message>"))


def _crc(data):
    return base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()


def error(status, code="InternalError"):
    return lambda exchange: _refusal(status, code)


def drop(exchange):
    """The request is lost."""


def lose_reply(exchange):
    exchange.perform()


def cut_reply(exchange):
    reply = exchange.perform()
    return dataclasses.replace(reply, cut_after=len(reply.body) // 2)


def corrupt_request(exchange):
    exchange.body = bytes([exchange.body[0] ^ 1]) + exchange.body[1:]
    return exchange.perform()


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def _serve(self):
        s3 = self.server.s3
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        self.raw_path, _, query = self.path.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        by_host = self.headers["Host"].startswith(f"{BUCKET}.")
        self.bucket, _, self.key = unquote(f"{BUCKET}{self.raw_path}" if by_host else self.raw_path[1:]).partition("/")
        self.operation = self._operation()
        reply = s3.fault_for(self)(self) if len(self.body) == length else None
        self.close_connection = reply is None or reply.cut_after is not None
        if reply:
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body[: reply.cut_after])

    do_GET = do_PUT = do_POST = do_DELETE = _serve

    def _operation(self):
        if "uploadId" in self.query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.command]
        if "uploads" in self.query:
            return "create" if self.key else "uploads"
        return self.command.lower() if self.key else "list"

    def _check(self):
        s3 = self.server.s3
        pattern = r"AWS4-HMAC-SHA256 Credential=([^/]+)/.*,SignedHeaders=(.*),Signature=(.*)"
        access_key, names, given = re.fullmatch(pattern, self.headers["Authorization"]).groups()
        signed = {name: self.headers[name] for name in names.split(";")}
        keys = {s3.access_key: (s3.secret_key, s3.session_token), **s3.issued}
        if access_key not in keys:
            return _refusal(403, "InvalidAccessKeyId")
        secret_key, session_token = keys[access_key]
        if any(name.lower().startswith("x-amz-") and name.lower() not in signed for name in self.headers):
            return _refusal(403, "AccessDenied")
        if given != signature(secret_key, s3.region, self.command, self.raw_path, self.query, signed):
            return _refusal(403, "SignatureDoesNotMatch")
        if signed.get("x-amz-security-token") != session_token or access_key in s3.expired:
            return _refusal(400, "ExpiredToken")
        s3.signers.append(access_key)
        if signed["x-amz-content-sha256"] != "UNSIGNED-PAYLOAD" and signed["x-amz-content-sha256"] != sha256(self.body):
            return _refusal(400, "XAmzContentSHA256Mismatch")
        if signed.get("x-amz-checksum-crc32", _crc(self.body)) != _crc(self.body):
            return _refusal(400, "BadDigest")
        if self.bucket != BUCKET:
            return _refusal(404, "NoSuchBucket")
        return self._check_encryption()

    def _check_encryption(self):
        asked = tuple(self.headers[name] for name in ENCRYPTION_HEADERS)
        if self.operation not in ("put", "create"):
            return _refusal(400, "InvalidArgument") if any(asked) else None
        if asked[1] and not (asked[0] or "").startswith("aws:kms"):
            return _refusal(400, "InvalidArgument")
        return _refusal(403, "AccessDenied") if self.server.s3.demanded_encryption not in (None, asked) else None

    def perform(self):
        refusal = self._check()
        with self.server.s3.lock:
            if "uploadId" in self.query and self.query["uploadId"] not in self.server.s3.uploads:
                return refusal or _refusal(404, "NoSuchUpload")
            return refusal or getattr(self.server.s3, f"_{self.operation}")(self)


class ScriptedS3(S3Server):
    def __init__(self, tls=None):
        """`tls` is a server's SSLContext."""
        super().__init__()
        self.session_token = None
        self.issued = {}  # further access keys: (secret key, session token)
        self.expired = set()  # access keys
        self.signers = []  # the access key of each request whose signature was good
        self.demanded_encryption = None  # (mode, key id or None), as a bucket's policy may
        self.demands_equal_parts = False  # as R2 does
        self.keeps_parts = True  # if not, a file of any size fits, and its object is empty
        self.part_sizes = {}  # by key, of each completed upload
        self.lock = threading.Lock()
        self.objects = {}
        self.uploads = {}  # id: (key, {part number: (ETag, size, bytes)})
        self.seen = []  # (operation, key)
        self.bytes_read = defaultdict(int)  # by key
        self._scripts = defaultdict(deque)
        self._standing = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Exchange, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.s3 = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def script(self, operation, *faults):
        self._scripts[operation].extend(faults)

    @property
    def script_is_done(self):
        return not any(self._scripts.values())

    @contextlib.contextmanager
    def always(self, operation, fault):
        self._standing[operation] = fault
        try:
            yield
        finally:
            del self._standing[operation]

    def fault_for(self, exchange):
        if not exchange.headers.get("User-Agent", "").startswith("ckptd"):
            return _Exchange.perform  # the test itself, looking
        with self.lock:
            self.seen.append((exchange.operation, exchange.key))
            for operation in (exchange.operation, "any"):
                fault = (
                    self._scripts[operation].popleft() if self._scripts[operation] else self._standing.get(operation)
                )
                if fault:
                    return fault
            return _Exchange.perform

    def count(self, operation):
        return sum(seen == operation for seen, _ in self.seen)

    def _get(self, exchange):
        if exchange.key not in self.objects:
            return _refusal(404, "NoSuchKey")
        data = self.objects[exchange.key]
        reply = Reply(200, data, {"ETag": '"whole"'})
        if "Range" in exchange.headers:
            first, last = map(int, exchange.headers["Range"].removeprefix("bytes=").split("-"))
            if first >= len(data):
                return _refusal(416, "InvalidRange")
            last = min(last, len(data) - 1)
            reply = Reply(206, data[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(data)}"})
        self.bytes_read[exchange.key] += len(reply.body)
        return reply

    def _put(self, exchange):
        if exchange.headers["If-None-Match"] and exchange.key in self.objects:
            return _refusal(412, "PreconditionFailed")
        self.objects[exchange.key] = exchange.body
        return Reply(headers={"ETag": '"whole"'})

    def _delete(self, exchange):
        self.objects.pop(exchange.key, None)
        return Reply(204)

    def _list(self, exchange):
        after = exchange.query.get("continuation-token", "+/=").removeprefix("+/=")
        keys = sorted(key for key in self.objects if key.startswith(exchange.query["prefix"]) and key > after)
        now = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
        inner = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f"<LastModified>{now}</LastModified></Contents>"
            for key in keys[:PAGE_KEYS]
        )
        if len(keys) > PAGE_KEYS:
            token = escape("+/=" + keys[PAGE_KEYS - 1])
            inner += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
        return Reply(body=_document("ListBucketResult", inner))

    def _create(self, exchange):
        upload_id = f"{secrets.token_hex(8)}+/="
        self.uploads[upload_id] = (exchange.key, {})
        return Reply(body=_document("InitiateMultipartUploadResult", f"<UploadId>{upload_id}</UploadId>"))

    def _part(self, exchange):
        etag = f'"{_crc(exchange.body)}"'
        part = (etag, len(exchange.body), exchange.body if self.keeps_parts else b"")
        self.uploads[exchange.query["uploadId"]][1][int(exchange.query["partNumber"])] = part
        return Reply(headers={"ETag": etag})

    def _complete(self, exchange):
        key, parts = self.uploads[exchange.query["uploadId"]]
        named = [
            (int(p.findtext("{*}PartNumber")), p.findtext("{*}ETag")) for p in ElementTree.fromstring(exchange.body)
        ]
        if named != [(number, part[0]) for number, part in sorted(parts.items())]:
            return _refusal(400, "InvalidPart")
        sizes = [parts[number][1] for number, _ in named]
        if any(size < SMALLEST_PART for size in sizes[:-1]):
            return _refusal(400, "EntityTooSmall")
        if self.demands_equal_parts and (len(set(sizes[:-1])) > 1 or sizes[-1] > sizes[0]):
            return _refusal(400, "InvalidPart")
        self.part_sizes[key] = sizes
        self.objects[key] = b"".join(parts[number][2] for number, _ in named)
        del self.uploads[exchange.query["uploadId"]]
        return Reply(body=b"  \n" + _document("CompleteMultipartUploadResult", f"<Key>{escape(key)}</Key>"))

    def _abort(self, exchange):
        del self.uploads[exchange.query["uploadId"]]
        return Reply(204)

    def _uploads(self, exchange):
        inner = "".join(
            f"<Upload><Key>{escape(key)}</Key><UploadId>{upload_id}</UploadId></Upload>"
            for upload_id, (key, _) in self.uploads.items()
            if key.startswith(exchange.query.get("prefix", ""))
        )
        return Reply(body=_document("ListMultipartUploadsResult", inner))
