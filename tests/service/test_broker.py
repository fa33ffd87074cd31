"""Redis as clouds offer it: with TLS, and shared with another Celery application."""

import os
import time
from urllib.parse import quote

import celery
import kombu
import psutil
import pytest
import redis
from fastapi.testclient import TestClient

from deploy import cluster as local_cluster
from deploy.servers import Valkey
from pipeline.parts import index, published, wait_until
from veduta import Veduta
from veduta.web.app import create_app
from veduta_schemas.errors import UnavailableError, UsageError
from veduta_workers.execution.broker import Broker
from veduta_workers.execution.celery_app import celery_app


@pytest.fixture(scope="module")
def tls_valkey(tmp_path_factory, certificate):
    server = Valkey(tmp_path_factory.mktemp("valkey"), certificate)
    server.start()
    yield server
    server.stop()


def test_a_plain_rediss_url_works_beside_another_applications_variables(
    tls_valkey, certificate, source, clean, tmp_path, env
):
    env(VEDUTA_BROKER=tls_valkey.url, VEDUTA_STORE=tmp_path / "store", SSL_CERT_FILE=certificate)
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        env(**{f"CELERY_{name}": "redis://127.0.0.1:9/0"})
    env(CELERY_LOADER="theirs.Loader", DJANGO_SETTINGS_MODULE="theirs.settings")
    veduta = Veduta()
    with local_cluster.worker({}, tmp_path / "log", "--jobs", "1"):
        index(veduta.meshes(), source)
        assert published(veduta.meshes()) == clean
        answer = veduta.queue.search(like="part-1.obj").result(120)
    assert answer == veduta.meshes().search(like="part-1.obj")
    assert "insecure" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("fault", ["unknown authority", "another host's name"])
def test_every_client_checks_the_certificate(tls_valkey, certificate, fault):
    trusting = f"{tls_valkey.url}?ssl_ca_certs={quote(str(certificate))}"
    wrong = tls_valkey.url if "authority" in fault else trusting.replace("127.0.0.1", "localhost")
    for use in (
        lambda url: Broker(url).workers(),
        lambda url: celery_app(url).connection_for_read().connect(),
        lambda url: celery_app(url).backend.client.ping(),
    ):
        use(trusting)
        with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
            use(wrong)


def test_a_run_does_not_wait_out_a_wrong_certificate_or_password(
    tls_valkey, valkey, source, tmp_path, env
):
    env(VEDUTA_PATIENCE_S=1000)
    for url, cause in [
        (tls_valkey.url, "ssl_ca_certs=FILE"),
        (valkey.url.replace("//:", "//:wrong"), "refuses the login"),
    ]:
        with pytest.raises(UnavailableError, match=cause):
            index(Veduta(tmp_path, url).meshes(), source)
    with pytest.raises(UsageError, match="ssl_ca_certs"):
        Broker(f"{tls_valkey.url}?ssl_ca_certs=absent.pem")


def test_a_database_in_the_query_string_is_every_clients(valkey):
    valkey.client.flushall()
    url = f"{valkey.url}?db=3"
    celery_app(url, results=False).send_task("any", queue="veduta.bulk", task_id="sent")
    assert Broker(url).waiting("bulk") == {"sent"} and not valkey.client.keys()


def test_applications_that_share_a_database_leave_each_others_tasks_alone(valkey):
    valkey.client.flushall()
    apps = {
        "theirs": celery.Celery(broker=valkey.url, set_as_current=False),
        "ours": celery_app(valkey.url, results=False),
    }
    for holder, other in (("theirs", "ours"), ("ours", "theirs")):
        apps[holder].send_task("long", queue=holder)
        impatient = {"transport_options": {"visibility_timeout": 0}}
        with apps[holder].connection_for_read(**impatient) as working:
            assert kombu.Queue(holder)(working.default_channel).get(no_ack=False)
            with apps[other].connection_for_read(**impatient) as sweeping:
                sweeping.default_channel.qos.restore_visible()
            Broker(valkey.url).requeue_abandoned("query", lease_s=0)
            assert valkey.client.llen(holder) == 0
            working.default_channel.qos.restore_visible()  # Its own sweep does requeue it.
            assert valkey.client.llen(holder) == 1
            valkey.client.flushall()


def test_a_query_queued_over_http_outlives_its_worker(cluster, clean_store, env):
    env(VEDUTA_STORE=clean_store, VEDUTA_LEASE_S=2, VEDUTA_TOKEN="0123456789abcdef")
    headers = {"Authorization": f"Bearer {os.environ['VEDUTA_TOKEN']}"}
    http = TestClient(create_app(Veduta()), "http://127.0.0.1", headers=headers)
    (consumer,) = psutil.Process(cluster.start_worker("query").pid).children()
    (child,) = consumer.children()
    model = Veduta().meshes().search(like="part-1.obj").results[0].id
    child.suspend()
    sent = http.post("/api/v1/queue/meshes/meshes/search", data={"like": model})
    ticket, broker = sent.json()["id"], Broker(cluster.broker)
    wait_until(lambda: broker.leased([ticket]))
    time.sleep(3)
    assert broker.queue_length("query") == 0  # A slow query is not a lost one.
    consumer.kill()
    child.kill()

    def state():
        return http.get(f"/api/v1/queue/{ticket}").json()

    wait_until(lambda: state()["state"] != "waiting")
    assert state()["result"] == Veduta().meshes().search(like=model).model_dump(mode="json")

    # A query that has already cost three workers is not run again.
    for _ in range(3):
        broker.count_try("fatal")
    app = celery_app(cluster.broker)
    fatal = app.send_task("veduta.v1.search", [{}], queue="veduta.query", task_id="fatal")
    assert "3 workers died" in fatal.get(timeout=60)["error"]["message"]
    assert not redis.Redis.from_url(cluster.broker).keys("veduta:tries:*")
