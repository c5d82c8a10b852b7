"""A small OpenID Connect provider on loopback, which signs in whoever the test says."""

import base64
import hashlib
import json
import secrets
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT, SECRET = "nodegap", "client-secret"


@cache
def private_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class Provider(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.person = {}  # the claims of the user info
        self.id_token = {}  # claims to add to the ID token, or to get wrong in it
        self.signing_key, self.down, self.grants = "published", False, {}

    def describe(self):
        names = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
        return {"issuer": self.url} | {name: f"{self.url}/{name}" for name in names}

    def keys(self):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(private_key("published").public_key(), True)
        return {"keys": [key | {"kid": "1", "alg": "RS256"}]}

    def redeem(self, form, authorization):
        grant = self.grants.pop(form["code"], None)
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        if not (
            grant
            and authorization == "Basic " + base64.b64encode(f"{CLIENT}:{SECRET}".encode()).decode()
            and grant["code_challenge"] == proof.decode().rstrip("=")
            and grant["redirect_uri"] == form["redirect_uri"]
        ):
            return None
        claims = {"iss": self.url, "aud": CLIENT, "sub": self.person["sub"]}
        claims |= {"nonce": grant["nonce"], "exp": time.time() + 300} | self.id_token
        token = jwt.encode(claims, private_key(self.signing_key), "RS256", {"kid": "1"})
        return {"id_token": token, "access_token": "access", "token_type": "Bearer"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, provider = urlsplit(self.path), self.server
        if url.path == "/authorization_endpoint":
            asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
            provider.grants[code] = asked
            back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            return self._send(302, {}, Location=back)
        answer = {
            "/.well-known/openid-configuration": provider.describe,
            "/jwks_uri": provider.keys,
            "/userinfo_endpoint": lambda: provider.person,
        }[url.path]
        return self._send(503 if provider.down else 200, answer())

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        tokens = self.server.redeem(form, self.headers["Authorization"])
        self._send(200 if tokens else 400, tokens or {"error": "invalid_grant"})

    def log_message(self, *_):
        pass

    def _send(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def provider(settings):
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        settings.OIDC_ISSUER = server.url
        settings.OIDC_RP_CLIENT_ID, settings.OIDC_RP_CLIENT_SECRET = CLIENT, SECRET
        settings.OIDC_VIEWERS = ["@example.com", "group:research"]
        settings.OIDC_OPERATORS = ["oncall@example.com", "group:sre"]
        backend = "dashboard.services.access.sso.provider.Backend"
        settings.AUTHENTICATION_BACKENDS = [*settings.AUTHENTICATION_BACKENDS, backend]
        yield server
        server.shutdown()
