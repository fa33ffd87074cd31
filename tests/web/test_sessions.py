"""Signing in and out in a browser: behind a TLS proxy, and while the service is down."""

import socket
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from benchmarks.browser import give, serving
from deploy.servers import Server, free_ports, program
from veduta import Veduta
from veduta.uploads import FOLDER

TOKENS = {"VEDUTA_TOKEN": "v" * 16, "VEDUTA_EDIT_TOKEN": "e" * 16}
_NGINX = """
user root;  # Others ignore this, and root would look for a group that Debian lacks.
daemon off; master_process off; pid pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /veduta/ {{ proxy_pass {upstream}; {headers} }}
  }}
}}"""


@pytest.fixture
def store(tmp_path):
    Veduta(tmp_path / "store", "").init()
    return tmp_path / "store"


@pytest.fixture
def tls_proxy(tmp_path):
    """`tls_proxy(url, headers)` offers a service under a prefix, through nginx on loopback."""
    folder, (port,), started = tmp_path / "nginx", free_ports(1), []
    nginx, openssl = (program(name, "proxy") for name in ("nginx", "openssl"))

    def start(upstream, headers):
        command = [nginx, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        proxy = Server(
            folder, command, lambda: socket.create_connection(("127.0.0.1", port)).close()
        )
        certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem"
        subprocess.run([openssl, *certify.split(), "-out", "cert.pem"], cwd=folder, check=True)
        settings = _NGINX.format(port=port, upstream=upstream, headers=headers)
        (folder / "nginx.conf").write_text(settings)
        started.append(proxy)
        proxy.start()
        return f"https://localhost:{port}/veduta/"

    yield start
    for proxy in started:
        proxy.stop()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


@pytest.mark.parametrize("headers", ["proxy_set_header Host $http_host;", ""], ids=["kept", "lost"])
def test_signing_in_and_uploading_behind_a_tls_proxy(visit, store, tls_proxy, headers):
    """A proxy may pass the Host header on, or put the service's own address there."""
    with serving(store, "--allow-host", "localhost", **TOKENS) as server:
        url = tls_proxy(server.url, headers)
        page = visit(url, ignore_https_errors=True, refusals=[401])
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_have_text("That is not the token")
        sign_in(page, TOKENS["VEDUTA_EDIT_TOKEN"])
        expect(page.get_by_role("heading", name="Welcome")).to_be_visible()
        (cookie,) = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]

        give(page, {"a 100% part.txt": b"words"})
        page.get_by_role("button", name="Upload", exact=True).click()
        expect(page.get_by_role("button", name="Delete a 100% part.txt")).to_be_visible()
        assert (store / FOLDER / "meshes" / "a 100% part.txt").read_bytes() == b"words"

        with page.expect_response(lambda reply: reply.request.method == "DELETE"):
            page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        page.context.clear_cookies()
        page.context.add_cookies([cookie])
        assert page.evaluate("fetch('api/v1/info').then((reply) => reply.status)") == 401
        page.goto(f"{url}?token={TOKENS['VEDUTA_TOKEN']}")
        expect(page.get_by_role("button", name="Sign in to make changes")).to_be_visible()
        assert page.url.startswith(f"{url}#")
        page.goto("about:blank")


def test_signing_out_works_while_the_service_is_down(visit, store):
    (port,) = map(str, free_ports(1))
    with serving(store, "--port", port, **TOKENS) as server:
        page = visit(server.link, refusals=[401, "ERR_CONNECTION_REFUSED"])
        expect(page.get_by_text("The library is empty")).to_be_visible()
    copy = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are signed out")).to_be_visible()
    expect(page.get_by_text("The library is empty")).to_be_hidden()
    with serving(store, "--port", port, **TOKENS):
        expect(page.get_by_label("Token")).to_be_visible()
        assert httpx.get(f"{server.url}metrics", cookies=copy, trust_env=False).status_code == 401
        sign_in(page, server.link)
        expect(page.get_by_text("The library is empty")).to_be_visible()
