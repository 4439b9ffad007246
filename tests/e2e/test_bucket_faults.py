"""Object stores that fail, stall, or change during the run."""

import gzip
import re
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.program import diff
from tests.support.scripted_store import Reply, ScriptedStore

# Two ranges.
TEXT = "id,v\n" + "".join(f"{number},{'x' * 300}\n" for number in range(1000))
PARTS = "id\n" + "".join(f"{number}\n" for number in range(5))


@pytest.fixture(params=["s3", "gs"])
def store(request):
    with closing(ScriptedStore(request.param)) as server:
        server.put("t.csv", TEXT)
        for number in range(5):
            server.put(f"d/{number}.csv", f"id\n{number}\n")
        yield server


@pytest.fixture
def compare(store, write):
    def with_copy(key, *flags, **env):
        copy = write("copy.csv", TEXT if key == "t.csv" else PARTS)
        return diff(f"{store.url}/{key}", copy, "--key", "id", *flags, env=store.env | env)

    return with_copy


def reason(outcome):
    assert outcome.result == "INCONCLUSIVE", outcome.out
    return outcome.table["reason"]


def on(wanted, change):
    """Changes the reply to one request of its kind."""
    return lambda _, number, serve: change(serve()) if number == wanted else serve()


def after(wanted, action):
    def act(reply):
        action()
        return reply

    return on(wanted, act)


def unframed(reply, sent):
    return replace(reply, headers=reply.headers | {"Content-Length": None}, sent=sent)


def test_pages_and_folder_markers(store, compare):
    for marker in "d/", "d/e/", "d/e_$folder$", "d":
        store.put(marker, "")
    outcome = compare("d")
    assert (outcome.result, outcome.table["narrowed_by"]) == ("PASS", [])
    assert [request.key for request in store.seen("stat")] == ["d"]


def test_dots_and_slashes_in_a_key_stay(store, compare):
    store.put("x/..//./y\n", PARTS)
    assert compare("x/..//./y\n").result == "PASS"


FAULTS = {
    "503": lambda _: Reply(503, b"busy"),
    "cut": lambda reply: replace(reply, sent=20),
    "cut with no length": lambda reply: unframed(reply, 20),
    "empty with no length": lambda reply: unframed(reply, 0),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_reply_is_asked_for_again(store, compare, fault):
    store.scripts = {"get": on(2, FAULTS[fault]), "list": on(2, FAULTS[fault])}
    assert compare("t.csv").result == "PASS"
    assert compare("d/").result == "PASS"


def test_retries_end(store, compare):
    store.scripts["get"] = lambda _, number, serve: serve() if number == 1 else Reply(503)
    assert "gave up after" in reason(compare("t.csv", CUTOVER_RETRY_SECONDS=0.3))


def test_a_stall(store, compare):
    store.scripts["get"] = on(2, lambda reply: store.closing.wait() and reply)
    assert "--stall-seconds" in reason(compare("t.csv", "--stall-seconds", "1"))


def test_a_server_that_ignores_ranges_is_read_once(store, compare):
    store.honours_ranges = False
    store.scripts["get"] = on(2, lambda reply: unframed(reply, len(TEXT) - 305))
    assert compare("t.csv").result == "PASS"
    assert len(store.seen("get")) == 3


def test_another_range_is_refused(store, compare):
    def from_the_start(reply):
        headers = {"Content-Range": f"bytes 0-{len(reply.body) - 1}/{len(TEXT)}"}
        return Reply(206, TEXT[: len(reply.body)].encode(), reply.headers | headers)

    store.scripts["get"] = on(2, from_the_start)
    assert "another range" in reason(compare("t.csv"))


def test_an_encoded_object_is_read_by_ranges(store, compare):
    store.put("t.csv", gzip.compress(TEXT.encode(), 0), "gzip")
    assert compare("t.csv").result == "PASS"
    assert all(request.headers["Range"] for request in store.seen("get"))


@pytest.mark.parametrize("honours_conditions", [True, False])
@pytest.mark.parametrize(("kind", "number"), [("stat", 2), ("get", 1), ("get", 2)])
def test_an_object_that_changes(store, compare, kind, number, honours_conditions):
    store.honours_conditions = honours_conditions
    store.scripts[kind] = after(number, lambda: store.put("t.csv", TEXT.replace("x", "y")))
    assert "changed or was removed" in reason(compare("t.csv"))


def test_an_object_that_vanishes(store, compare):
    store.scripts["get"] = after(1, lambda: store.objects.pop("t.csv"))
    assert "changed or was removed" in reason(compare("t.csv"))


@pytest.mark.parametrize("change", ["appears", "changes", "vanishes"])
def test_a_part_that(store, compare, change):
    actions = {
        "appears": lambda: store.put("d/9.csv", "id\n9\n"),
        "changes": lambda: store.put("d/4.csv", "id\n9\n"),
        "vanishes": lambda: store.objects.pop("d/4.csv"),
    }
    store.scripts["get"] = after(1, actions[change])
    assert re.search(r"d/[49]\.csv.*changed or was removed", reason(compare("d/")))


def test_a_listing_that_goes_round(store, compare):
    store.scripts["list"] = lambda request, *_: store.serve(
        replace(request, query={"prefix": "d/"})
    )
    outcome = compare("d/")
    assert (outcome.code, "repeats a page" in outcome.err) == (2, True)


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_listing_that_cannot_go_on(store, compare):
    def without_token(reply):
        return Reply(200, reply.body.replace(b"NextContinuationToken", b"NextMarker"))

    store.scripts["list"] = on(1, without_token)
    outcome = compare("d/")
    assert (outcome.code, "cut the listing short" in outcome.err) == (2, True)


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_folder_of_one_who_may_list_only_that(store, compare):
    def deny(request, _, serve):
        return serve() if request.key.startswith("d/") else store.refusal(403, "AccessDenied")

    store.scripts = {"stat": deny, "get": deny}
    assert compare("d").result == "PASS"
    assert "AccessDenied" in compare("e").err
