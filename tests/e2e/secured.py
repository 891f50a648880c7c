"""One Apache Kafka broker with an authorizer, and a listener for each way to log in."""

import base64
import json
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from deploy.kafka.local import HOST, LocalKafka, free_port
from tests.e2e.harness import wait_until

PASSWORD = "correct horse=battery"
WAYS = ("TLS", "mutual TLS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
_LISTENERS = {
    "PLAINTEXT": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "ASTRAY": "PLAINTEXT",  # advertises a port that is shut
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL": "SASL_SSL",
}
_MODULE = "org.apache.kafka.common.security"


class Secured:
    """The user ``root`` and the plain listener may do anything, and ``limited`` only what it is granted."""

    def __init__(self, folder, token_url):
        self.folder, self._token_url = folder, token_url
        self.addresses = {name: f"{HOST}:{free_port()}" for name in (*_LISTENERS, "SHUT")}
        self.brokers = self.addresses["PLAINTEXT"]
        (folder / "password").write_text(f"{PASSWORD}\n")
        self._certify("broker", "-nodes")
        self._certify("root", "-passout", f"file:{folder / 'password'}")
        (folder / "keystore.pem").write_text("".join(p.read_text() for p in sorted(folder.glob("broker.*"))))

    def flags(self, way, user="root", secret="password"):
        listener = {"TLS": "TLS", "mutual TLS": "MUTUAL"}.get(way, "SASL")
        given = {"security.protocol": _LISTENERS[listener], "ssl.ca.location": self.folder / "broker.pem"}
        if way == "mutual TLS":
            given["ssl.certificate.location"] = self.folder / "root.pem"
            given["ssl.key.location"] = self.folder / "root.key"
        elif way == "OAUTHBEARER":
            oidc = {"method": "oidc", "token.endpoint.url": self._token_url, "client.id": user}
            given |= {"sasl.mechanism": way} | {
                f"sasl.oauthbearer.{key}": value for key, value in oidc.items()
            }
        elif way != "TLS":
            given |= {"sasl.mechanism": way, "sasl.username": user}
        hidden = {"mutual TLS": "ssl.key.password", "OAUTHBEARER": "sasl.oauthbearer.client.secret"}
        return [
            f"--brokers={self.addresses[listener]}",
            f"--kafka-file={hidden.get(way, 'sasl.password')}={self.folder / secret}",
            *(f"-X{key}={value}" for key, value in given.items()),
        ]

    def grant(self, rights):
        """Give ``limited`` these ``(operation, resource, name)`` rights, and no others."""
        everything = AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
        self.admin.delete_acls([everything])[everything].result()
        wait_until(lambda: not self.admin.describe_acls(everything).result())
        bindings = [
            AclBinding(
                resource.replace("Id", "_ID"),
                name.removesuffix("*"),
                "PREFIXED" if name.endswith("*") else "LITERAL",
                "User:limited",
                "*",
                operation,
                "ALLOW",
            )
            for operation, resource, name in rights
        ]
        for future in self.admin.create_acls(bindings).values() if bindings else ():
            future.result()
        wait_until(lambda: len(self.admin.describe_acls(everything).result()) == len(bindings))

    @contextmanager
    def running(self):
        with LocalKafka(self._properties(), port=int(self.brokers.split(":")[1])):
            self.admin = AdminClient({"bootstrap.servers": self.brokers})
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                user = UserScramCredentialUpsertion(
                    "root", ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
                )
                self.admin.alter_user_scram_credentials([user])["root"].result()
            yield self
            del self.admin

    def _certify(self, name, *options):
        key, certificate = self.folder / f"{name}.key", self.folder / f"{name}.pem"
        subject = "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"
        request = "openssl", "req", "-x509", "-newkey", "rsa:2048", "-keyout", key, "-out", certificate
        subprocess.run([*request, *subject, *options], check=True, capture_output=True)

    def _properties(self):
        listening = {name: self.addresses[name] for name in _LISTENERS}
        advertised = listening | {"ASTRAY": self.addresses["SHUT"]}
        logins = {
            "plain": f'plain.PlainLoginModule required user_root="{PASSWORD}" user_limited="{PASSWORD}"',
            "scram-sha-256": "scram.ScramLoginModule required",
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="none"',
        }
        return {
            "listeners": ",".join(f"{name}://{address}" for name, address in listening.items()),
            "advertised.listeners": ",".join(f"{name}://{address}" for name, address in advertised.items()),
            "listener.security.protocol.map": ",".join(map(":".join, _LISTENERS.items())),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:root;User:CN=root",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "root.pem",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.sasl.sasl.enabled.mechanisms": ",".join(logins).upper(),
            **{f"listener.name.sasl.{way}.sasl.jaas.config": f"{_MODULE}.{v};" for way, v in logins.items()},
        }


class _Tokens(BaseHTTPRequestHandler):
    """Issues unsigned tokens, which are what a broker takes by default."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        known = base64.b64decode(self.headers["Authorization"].split()[1]) == f"root:{PASSWORD}".encode()
        parts = {"alg": "none"}, {"sub": "root", "iat": int(time.time()), "exp": int(time.time()) + 3600}
        token = "".join(
            f"{base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip('=')}." for p in parts
        )
        self.send_response(200 if known else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(
            json.dumps({"access_token": token} if known else {"error": "invalid_client"}).encode()
        )

    def log_message(self, *_):
        pass


@contextmanager
def secured_kafka(folder):
    with HTTPServer((HOST, 0), _Tokens) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with Secured(folder, f"http://{HOST}:{server.server_port}/token").running() as cluster:
                yield cluster
        finally:
            server.shutdown()
