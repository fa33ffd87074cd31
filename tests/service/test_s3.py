"""S3 as clouds offer it: limited keys on a real server, and the rest against mocks on loopback."""

import base64
import io
import json
import re
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from deploy.servers import BUCKET
from pipeline.parts import index, names, part
from veduta import Veduta
from veduta_schemas.errors import NotFoundError, UnavailableError, UsageError
from veduta_schemas.settings import S3Access, SourceAccess
from veduta_workers.storage import open_store
from veduta_workers.storage.s3 import S3Store
from veduta_workers.storage.s3.credentials import find_credentials
from veduta_workers.storage.s3.profiles import find_service

KEYS = {"AWS_ACCESS_KEY_ID": "KEY", "AWS_SECRET_ACCESS_KEY": "SECRET"}
NAMESPACE = 'xmlns="http://s3.amazonaws.com/doc/2006-03-01/"'


def error(status, code, more=""):
    return status, f"<Error><Code>{code}</Code><Message>Sorry</Message>{more}</Error>"


def listing(objects):
    rows = "".join(
        f"<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>e</ETag>"
        "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"
        for key, data in sorted(objects.items())
    )
    return 200, f"<ListBucketResult {NAMESPACE}><Name>bucket</Name>{rows}</ListBucketResult>"


def signed_by(request):
    """The access key and region of a request's signature."""
    found = re.search(r"Credential=(\w+)/\d+/([\w-]+)/", request.headers.get("Authorization", ""))
    return found and found.groups()


def get(patience_s=0):
    return open_store("s3://bucket", patience_s).get("a")


@pytest.fixture
def s3(mock, env):
    """`s3(reply)` starts a service and sets the endpoint. By default it names the key."""

    def start(reply=lambda request: (200, (signed_by(request) or ["nobody"])[0]), *more):
        server = mock(reply, *more)
        env(AWS_ENDPOINT_URL=server.url, AWS_REGION="us-east-1")
        return server

    return start


def test_the_manuals_policy_is_enough_for_a_store_and_a_source(seaweed, s3_store, env, inline):
    owner = open_store(f"s3://{BUCKET}", 30)
    for seed in range(3):
        owner.put(f"team/models/part-{seed}.obj", part(seed).encode())
    owner.put("team/models-private/part-9.obj", part(9).encode())
    env(**seaweed.limited_keys, AWS_REGION="")
    limited = open_store(f"s3://{BUCKET}", 30)
    for forbidden in (
        lambda: limited.get("team/models-private/part-9.obj"),
        lambda: limited.put("team/models/new.obj", b""),
        lambda: list(limited.list("team/")),
    ):
        with pytest.raises(UnavailableError, match=r"team/.*AccessDenied"):
            forbidden()

    veduta = Veduta(f"s3://{BUCKET}/team/store", "")
    veduta.init()
    assert index(veduta.meshes(), f"s3://{BUCKET}/team/models").items == 3
    assert index(veduta.meshes("one"), f"s3://{BUCKET}/team/models/part-1.obj").items == 1
    assert veduta.meshes().search(like="part-1.obj").results
    assert len(veduta.status().collections) == 2
    veduta.gc(keep_days=0)
    with pytest.raises(UnavailableError, match=r"models-private/.*AccessDenied"):
        index(veduta.meshes(), f"s3://{BUCKET}/team/models-private")


def test_archived_and_forbidden_objects_fail_alone_until_they_can_be_read(
    s3, env, tmp_path, inline
):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner.obj", part(3))
    objects = {f"m/{n}.obj": part(i).encode() for i, n in enumerate(["cold", "fine", "secret"])}
    objects["m/kit.zip"] = packed.getvalue()
    withheld = {"m/cold.obj": "InvalidObjectState", "m/secret.obj": "AccessDenied"}
    withheld["m/kit.zip"] = "AccessDenied"

    def reply(request):
        url = urlsplit(request.path)
        if prefix := parse_qs(url.query).get("prefix", [""])[0]:
            held = {key: data for key, data in objects.items() if key.startswith(prefix)}
            return listing(held) if prefix.startswith("m/") else error(403, "AccessDenied")
        if (key := url.path.removeprefix("/bucket/")) in withheld or key not in objects:
            return error(403, withheld.get(key, "AccessDenied"))
        start, end = re.findall(r"\d+", request.headers.get("Range", "0-99999"))
        return 200, objects[key][int(start) : int(end) + 1], {"ETag": "e"}

    s3(reply)
    env(**KEYS)
    meshes = Veduta(tmp_path, "").meshes()
    report = index(meshes, "s3://bucket/m")
    reasons = {
        failure.path.removeprefix("s3://bucket/m/"): failure.reason for failure in report.failed
    }
    assert report.items == 1 and reasons.keys() == {"cold.obj", "secret.obj", "kit.zip"}
    assert "archived" in reasons["cold.obj"]
    assert "AccessDenied" in reasons["secret.obj"] and "AccessDenied" in reasons["kit.zip"]
    with pytest.raises(NotFoundError):  # Amazon's 403 for an absent key.
        open_store("s3://bucket", 0).get("m/absent")

    withheld.clear()
    assert index(meshes).failed == []
    withheld["m/cold.obj"] = "InvalidObjectState"
    index(meshes, verify=True)
    assert names(meshes) == ["cold.obj", "fine.obj", "inner.obj", "secret.obj"]


@pytest.mark.parametrize(
    "first", [error(400, "RequestTimeout"), error(503, "SlowDown"), (502, "<html>"), (429, "")]
)
def test_a_transient_fault_is_retried(s3, first):
    replies = iter([first, (200, "data")])
    s3(lambda request: next(replies))
    assert get(patience_s=60) == b"data"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (error(501, "NotImplemented"), "NotImplemented"),
        (error(400, "ExpiredToken"), "ExpiredToken.*keys in the environment"),
        ((404, "<html>No such page"), "404"),
        ((302, "", {"Location": "http://127.0.0.1:9/login"}), "redirects to 127.0.0.1:9"),
    ],
)
def test_a_lasting_fault_is_reported_at_once(s3, env, reply, cause):
    server = s3(lambda request: reply)
    env(**KEYS)
    with pytest.raises(UnavailableError, match=cause):
        get(patience_s=60)
    assert len(server.requests) == 1


def test_a_service_without_conditional_writes_is_named_and_left_clean(s3):
    refusal = error(501, "NotImplemented")
    server = s3(lambda r: refusal if "If-None-Match" in r.headers else (200, "", {"ETag": "e"}))
    with pytest.raises(UnavailableError, match="does not implement If-None-Match"):
        open_store("s3://bucket", 60).create("a", b"x")
    assert [request.method for request in server.requests] == ["PUT", "PUT", "DELETE"]


@pytest.mark.parametrize("configured", ["", "us-west-2"])
@pytest.mark.parametrize(
    "redirect",
    [
        (*error(301, "PermanentRedirect"), {"x-amz-bucket-region": "eu-north-1"}),
        error(400, "AuthorizationHeaderMalformed", "<Region>eu-north-1</Region>"),
    ],
)
def test_a_buckets_region_is_found_without_the_right_to_ask_for_it(s3, env, redirect, configured):
    def reply(request):
        if "location" in request.path:
            return error(403, "AccessDenied")
        return (200, "data") if signed_by(request)[1] == "eu-north-1" else redirect

    server = s3(reply)
    env(**KEYS, AWS_REGION="", AWS_DEFAULT_REGION=configured)
    store = open_store("s3://bucket", 0)
    assert store.get("a") == store.get("a") == b"data"
    regions = [signed_by(request)[1] for request in server.requests]
    assert regions[-3:] == [configured or "us-east-1", "eu-north-1", "eu-north-1"]


def test_the_endpoint_for_s3_comes_first_and_may_have_no_path(s3, mock, env):
    s3()
    env(AWS_ENDPOINT_URL_S3=mock(lambda request: (200, "own")).url + "/")
    assert get() == b"own"
    for wrong in ("http://127.0.0.1:9/storage/v1", "127.0.0.1:9", "http://a:SECRET@127.0.0.1:9"):
        env(AWS_ENDPOINT_URL_S3=wrong)
        with pytest.raises(UsageError, match="endpoint") as caught:
            get()
        assert "SECRET" not in str(caught.value)


def test_a_private_authority_and_a_proxy_are_heeded(s3, mock, env, certificate):
    server = s3(lambda request: (200, "data"), certificate)
    with pytest.raises(UnavailableError, match=r"not trusted.*AWS_CA_BUNDLE"):
        get(patience_s=1000)
    login = "Basic " + base64.b64encode(b"ada:SE/CRET").decode()
    proxy = mock(lambda r: (200 if r.headers["Proxy-Authorization"] == login else 407, ""))
    env(AWS_CA_BUNDLE=certificate, HTTPS_PROXY=proxy.url.replace("//", "//ada:SE%2FCRET@"))
    assert get() == b"data"
    assert [request.path for request in proxy.requests] == [urlsplit(server.url).netloc]

    env(HTTPS_PROXY=proxy.url.replace("//", "//ada:WRONG@"))
    with pytest.raises(UnavailableError, match=f"the proxy {proxy.url} failed.*407"):
        get()
    env(NO_PROXY="127.0.0.1")
    assert get() == b"data" and len(proxy.requests) == 2


@pytest.fixture
def aws_files(tmp_path, env):
    env(AWS_CONFIG_FILE=tmp_path / "config", AWS_SHARED_CREDENTIALS_FILE=tmp_path / "credentials")
    return tmp_path / "config", tmp_path / "credentials"


def section(name, key):
    return f"[{name}]\naws_access_key_id = {key}\naws_secret_access_key = SECRET\n"


def in_an(hours):
    return f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"


def role_json(key, hours=1):
    keys = {"AccessKeyId": key, "SecretAccessKey": "SECRET", "Token": "TOKEN"}
    return json.dumps(keys | {"Expiration": in_an(hours)})


def test_a_profile_gives_keys_and_settings_and_is_read_again(s3, env, aws_files):
    server, (config, credentials) = s3(), aws_files
    assert get() == b"nobody"
    credentials.write_text(section("default", "USUAL") + section("work", "OLD"))
    config.write_text(f"[profile work]\nregion = eu-west-3\nendpoint_url = {server.url}\n")
    assert get() == b"USUAL"
    assert S3Store("s3://bucket", SourceAccess(endpoint_url=server.url, region="a"), 0).get(
        "a"
    ) == (b"nobody")
    env(AWS_PROFILE="work", AWS_REGION="")
    assert find_service(S3Access(endpoint_url=None)).endpoint_url == server.url
    store = open_store("s3://bucket", 0)
    assert store.get("a") == b"OLD" and signed_by(server.requests[-1])[1] == "eu-west-3"
    credentials.write_text(section("work", "NEW"))
    assert store.get("a") == b"NEW"
    env(**KEYS)
    assert get() == b"KEY"
    env(AWS_NO_SIGN_REQUEST="true")
    assert get() == b"nobody"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[profile other]\n", "no profile work"),
        ("[profile work]\nsso_session = office\n", "export-credentials"),
        ("aws_secret_access_key = SECRET\n", "well-formed"),
    ],
)
def test_a_profile_that_cannot_be_used_is_an_error(s3, env, aws_files, text, cause):
    server = s3()
    aws_files[0].write_text(text)
    env(AWS_PROFILE="work")
    with pytest.raises(UsageError, match=cause) as caught:
        get()
    assert "SECRET" not in str(caught.value) and not server.requests


def test_a_profiles_secret_may_hold_a_percent_sign(s3, aws_files):
    s3()
    aws_files[1].write_text(section("default", "USUAL").replace("SECRET", "SEC%RET"))
    assert "%" in aws_files[1].read_text() and get() == b"USUAL"


def test_a_profile_may_run_a_credential_process(s3, aws_files, tmp_path):
    s3()
    (script := tmp_path / "keys.py").write_text(f"print({role_json('PROCESS')!r})")
    aws_files[0].write_text(f'[default]\ncredential_process = "{sys.executable}" "{script}"\n')
    assert get() == b"PROCESS"
    script.write_text("raise SystemExit(3)")
    with pytest.raises(UnavailableError, match=r"credential_process.*status 3"):
        get(patience_s=1000)


def test_roles_are_assumed_from_a_profile_and_from_a_web_identity(
    s3, mock, env, aws_files, tmp_path
):
    def reply(request):
        given = parse_qs(request.body.decode() or urlsplit(request.path).query)
        if given.get("WebIdentityToken") == ["STALE"]:
            return (
                400,
                "<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>",
            )
        result = f"{given['Action'][0]}Result"
        return 200, (
            f"<Response {NAMESPACE}><{result}><Credentials><AccessKeyId>{given['RoleArn'][0]}"
            "</AccessKeyId><SecretAccessKey>SECRET</SecretAccessKey><SessionToken>TOKEN"
            f"</SessionToken><Expiration>{in_an(1)}</Expiration></Credentials></{result}></Response>"
        )

    server, sts = s3(), mock(reply)
    (token := tmp_path / "token").write_text("JWT")
    env(AWS_ENDPOINT_URL_STS=sts.url, AWS_WEB_IDENTITY_TOKEN_FILE=token, AWS_ROLE_ARN="POD")
    assert get() == b"POD" and server.requests[-1].headers["X-Amz-Security-Token"] == "TOKEN"
    token.write_text("STALE")
    with pytest.raises(UnavailableError, match=r"web identity.*InvalidIdentityToken") as caught:
        get(patience_s=1000)
    assert "STALE" not in str(caught.value)

    aws_files[0].write_text("[default]\nrole_arn = ADMIN\nsource_profile = base\n")
    aws_files[1].write_text(section("base", "BASE"))
    assert get() == b"ADMIN" and signed_by(sts.requests[-1])[0] == "BASE"


def test_a_containers_token_is_renewed_when_it_expires_or_is_refused(s3, mock, env):
    issued = iter([role_json("EXPIRING", hours=0), role_json("REVOKED"), role_json("FRESH")])
    agent = mock(lambda request: (200, next(issued)))
    s3(
        lambda r: (
            error(400, "ExpiredToken") if "REVOKED" in signed_by(r) else (200, signed_by(r)[0])
        )
    )
    env(AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url)
    store = open_store("s3://bucket", 60)
    assert [store.get("a") for _ in range(3)] == [b"EXPIRING", b"FRESH", b"FRESH"]


def test_the_instance_role_is_the_last_resort(s3, mock, env, tmp_path):
    answers = {"token": "SESSION", "": "role", "role": role_json("INSTANCE")}
    metadata = mock(lambda request: (200, answers[request.path.rpartition("/")[2]]))
    s3()
    env(AWS_EC2_METADATA_SERVICE_ENDPOINT=metadata.url)
    assert get() == b"nobody"  # Every test has AWS_EC2_METADATA_DISABLED.
    env(AWS_EC2_METADATA_DISABLED="false", **KEYS)
    assert get() == b"KEY"
    env(AWS_ACCESS_KEY_ID="")
    Veduta(tmp_path, "").init()
    assert not metadata.requests
    assert get() == get() == b"INSTANCE" and len(metadata.requests) == 3


def test_a_machine_without_a_role_is_asked_once(s3, mock, env):
    metadata = mock(lambda request: (404, ""))
    s3()
    env(AWS_EC2_METADATA_SERVICE_ENDPOINT=metadata.url, AWS_EC2_METADATA_DISABLED="false")
    assert get() == get() == b"nobody" and len(metadata.requests) == 1


def test_another_makers_service_gets_no_instance_role(env):
    """No store is opened here, so nothing is sent even if this fails."""
    env(AWS_EC2_METADATA_SERVICE_ENDPOINT="", AWS_EC2_METADATA_DISABLED="false")
    assert find_credentials(S3Access(), find_service(S3Access())) is None
