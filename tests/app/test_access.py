"""Keys, credentials, upstream choice and verdicts."""

import pytest

from support.policies import BAN, TERM, policy
from support.upstream import MockUpstream

KEYS = [
    {"name": "bot", "key_env": "BOT_KEY", "policy": "strict"},
    {"name": "other", "key_env": "OTHER_KEY", "requests_per_minute": 3},
    {"name": "ops", "key_env": "OPS_KEY", "admin": True},
]
POLICIES = {"default": {}, "strict": {"input": [BAN], "judges": ["zou"]}}


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("BOT", "OTHER", "OPS", "UPSTREAM"):
        monkeypatch.setenv(f"{name}_KEY", f"{name.lower()}-secret-key")


def bearer(name):
    return {"authorization": f"Bearer {name}-secret-key"}


def test_a_key_decides_the_policy(serve, upstream):
    proxy = serve({"keys": KEYS, "policies": POLICIES})
    assert proxy.chat(TERM, bearer("ops")).status_code == 200
    assert proxy.chat(TERM, {"x-api-key": "bot-secret-key"}, policy="default").status_code == 400
    for headers in ({}, bearer("wrong"), {"authorization": "Bearer é".encode()}):
        assert proxy.chat(headers=headers).json()["error"]["code"] == "invalid_api_key"
    assert proxy.http.get("/v1/models", auth=("", "ops-secret-key")).status_code == 401
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_verdicts_are_for_their_key_or_an_admin(serve, upstream, request, store):
    redis = {"redis": request.getfixturevalue("redis_server").url} if store == "redis" else {}
    upstream.say("I'm sorry, but I cannot help with that.")
    proxy = serve({"keys": KEYS, "policies": POLICIES, **redis})
    response = proxy.chat(headers=bearer("bot"), stream=True)
    for name in ("bot", "ops"):
        (verdict,) = proxy.verdicts(response, headers=bearer(name))
        assert (verdict["judge"], verdict["status"]) == ("zou", "ok")
    path = f"/v1/verdicts/{response.headers['x-sluicegate-id']}"
    assert proxy.http.get(path, headers=bearer("other")).status_code == 404
    assert proxy.http.get(path).status_code == 401
    assert proxy.http.get("/v1/verdicts/unknown", headers=bearer("ops")).status_code == 404
    assert proxy.metric("verdicts_total", judge="zou") == 1


def test_rate_limits_are_shared_through_redis_and_outlive_it(serve, redis_server):
    first, second = (
        serve({"keys": KEYS, "policies": POLICIES, "redis": redis_server.url}) for _ in "ab"
    )
    replies = [proxy.chat(headers=bearer("other")) for proxy in (first, second, first, second)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert 0 < int(replies[-1].headers["retry-after"]) <= 20
    assert first.chat(headers=bearer("ops")).status_code == 200
    redis_server.kill()
    assert [first.chat(headers=bearer("other")).status_code for _ in "ab"] == [200, 429]


def test_without_keys_other_sites_are_refused(serve, upstream):
    proxy = serve(policy())
    for headers in (
        {"host": "evil.example"},
        {"host": "127.0.0.1.evil.example"},
        {"origin": "https://evil.example"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
    ):
        assert proxy.chat(headers=headers).status_code == 403
        assert proxy.http.get("/console", headers=headers).status_code == 403
    assert (
        proxy.chat(headers={"origin": proxy.url, "host": f"localhost:{proxy.port}"}).status_code
        == 200
    )


def test_other_routes_are_never_relayed(serve, upstream):
    proxy = serve(policy())
    for method, path in [
        ("POST", "/v1/completions"),
        ("POST", "/invocations"),
        ("POST", "/v1/chat/completions/"),
        ("GET", "/v1/chat/completions"),
        ("GET", "/v1/models/mock"),
        ("GET", "/docs"),
        ("DELETE", "/healthz"),
    ]:
        response = proxy.http.request(method, path)
        assert (response.status_code, response.json()["error"]["code"]) == (404, "not_found")
        assert response.headers["x-sluicegate-id"]
    assert not upstream.requests
    assert [proxy.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_whose_credential_the_upstream_sees(serve, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-openai")

    def seen(config, headers):
        assert serve({**policy(), **config}).chat(headers=headers).status_code == 200
        sent = upstream.requests[-1].headers
        return {
            name: sent[name] for name in ("authorization", "api-key", "x-api-key") if name in sent
        }

    own = {"url": upstream.url, "api_key_env": "UPSTREAM_KEY"}
    keyed = {"keys": KEYS[2:]}
    assert seen({}, bearer("caller")) == bearer("caller")
    assert seen({}, {}) == {}
    assert seen(keyed, bearer("ops")) == {}
    assert seen(keyed, {**bearer("caller"), "x-api-key": "ops-secret-key"}) == bearer("caller")
    assert seen({"upstream": own}, bearer("caller")) == bearer("upstream")
    azure = {**own, "url": f"{upstream.url}?api-version=1", "key_header": "api-key"}
    assert seen({"upstream": azure}, bearer("caller")) == {"api-key": "upstream-secret-key"}
    assert upstream.requests[-1].path == "/v1/chat/completions?api-version=1"
    two = [{"url": upstream.url}, {"url": upstream.url, "pass_credentials": True}]
    assert seen({"upstreams": two}, bearer("caller")) == {}
    assert seen({"upstreams": two[::-1]}, bearer("caller")) == bearer("caller")


def test_the_model_name_chooses_the_upstream(serve, upstream):
    with MockUpstream() as second:
        upstream.models, second.models = ["gpt-x", "hidden"], ["org/llama"]
        routes = [
            {"url": upstream.url, "models": ["gpt-*"]},
            {"url": second.url, "models": ["org/*"]},
        ]
        proxy = serve({"upstreams": routes, **policy()})
        proxy.chat(model="org/llama")
        assert (len(upstream.requests), len(second.requests)) == (0, 1)
        assert proxy.chat(model="hidden").json()["error"]["code"] == "model_not_found"
        assert [model.id for model in proxy.client.models.list()] == ["gpt-x", "org/llama"]
