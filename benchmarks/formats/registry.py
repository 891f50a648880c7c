"""A Schema Registry on loopback, with as much of the published REST API as serialisers and readers use."""

import base64
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

Answer = tuple[int, dict[str, Any]]


class LocalRegistry:
    def __init__(self, credentials: str | None = None) -> None:
        self.failure: int | None = None
        """The status with which to answer everything."""
        self.requests = 0
        self._authorization = credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"
        self._schemas: list[dict[str, Any]] = []
        self._subjects: defaultdict[str, list[int]] = defaultdict(list)
        self._port = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """After ``stop``, it comes back on the same port with the same schemas."""
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, content = answer(self.path, body, self.headers.get("Authorization"))
                self.send_response(status)
                self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

            do_POST = do_GET

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        self._port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject: str, schema: dict[str, Any]) -> int:
        if schema not in self._schemas:
            self._schemas.append(schema)
        if (number := self._schemas.index(schema) + 1) not in self._subjects[subject]:
            self._subjects[subject].append(number)
        return number

    def _answer(self, target: str, body: bytes, authorization: str | None) -> Answer:
        self.requests += 1
        if self.failure or authorization != self._authorization:
            return _error(self.failure or 401, self.failure or 401)
        url = urlsplit(target)
        serialized = parse_qs(url.query).get("format") == ["serialized"]
        match list(map(unquote, url.path.split("/")[1:])):
            case ["schemas", "ids", number]:
                known = 0 < int(number) <= len(self._schemas)
                return (200, self._schema(int(number), serialized)) if known else _error(404, 40403)
            case ["subjects", subject, "versions"] if body:
                return 200, {"id": self.register(subject, json.loads(body))}
            case ["subjects", subject, *_] if subject not in self._subjects:
                return _error(404, 40401)
            case ["subjects", subject] if body:
                version = self._subjects[subject].index(self._schemas.index(json.loads(body)) + 1) + 1
                return self._version(subject, version, serialized)
            case ["subjects", subject, "versions", number]:
                return self._version(subject, int(number), serialized)
        return _error(404, 404)

    def _version(self, subject: str, version: int, serialized: bool) -> Answer:
        if not 0 < version <= len(self._subjects[subject]):
            return _error(404, 40402)
        number = self._subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": number, **self._schema(number, serialized)}

    def _schema(self, number: int, serialized: bool) -> dict[str, Any]:
        schema = dict(self._schemas[number - 1])
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]  # it is the default
        if schema.get("schemaType") == "PROTOBUF" and not serialized:
            schema["schema"] = (
                'syntax = "proto3";'  # the real one prints the source, which Python cannot read
            )
        return schema


def _error(status: int, code: int) -> Answer:
    return status, {"error_code": code, "message": f"Error {code}"}
