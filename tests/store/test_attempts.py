import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from sayso.schemas.claims import Purpose
from sayso.schemas.errors import BadInputError, ServiceError
from sayso.schemas.messages import Attempt, Refused
from sayso.schemas.outcomes import Reason
from tests.schemas.test_codec import ATTEMPT
from tests.store.acts import decide, enrol, finish_enrolment, reserve, stored_template


@pytest.fixture(autouse=True)
def ann(store):
    assert enrol(store).enrolled


def test_a_redelivery_repeats_the_stored_answer_and_counts_once(store):
    attempt = reserve(store)
    first = decide(store, attempt, Reason.VOICE_MISMATCH)
    assert decide(store, attempt) == first == store.ledger.refuse(Refused(attempt, time.time(), Reason.ERROR))
    assert store.speakers.get("ann").failures == 1


def test_a_late_accept_is_a_timeout(store):
    assert decide(store, replace(reserve(store), deadline=time.time() - 0.1)).reason is Reason.TIMEOUT


def test_a_live_accept_is_late_once_the_caller_has_waited_the_timeout(store):
    attempt = reserve(store, live=True)
    assert attempt.deadline > time.time() + 2 * attempt.patience_s
    assert decide(store, attempt, heard_at=time.time() - attempt.patience_s - 0.1).reason is Reason.TIMEOUT


def test_the_reaper_settles_only_what_is_overdue(store, monkeypatch):
    overdue, later = reserve(store), time.time() + 20
    monkeypatch.setattr(time, "time", lambda: later)
    current = reserve(store)
    assert [(answer.attempt_id, answer.reason) for _, answer in store.ledger.reap()] == [(overdue.id, Reason.TIMEOUT)]
    assert store.ledger.reap() == []
    assert decide(store, current).accepted


def test_an_attempt_that_was_never_reserved_cannot_be_settled(store):
    with pytest.raises(ServiceError, match="never reserved"):
        decide(store, ATTEMPT)


def test_five_failures_lock_until_unlocked(store):
    for reason in [Reason.VOICE_MISMATCH, Reason.NO_SPEECH, Reason.INCONCLUSIVE, *[Reason.WRONG_PHRASE] * 3]:
        decide(store, reserve(store), reason)
    assert reserve(store).reason is Reason.LOCKED
    assert store.speakers.get("ann").locked_until.timestamp() > time.time()
    assert store.speakers.unlock("ann")
    assert decide(store, reserve(store)).accepted


def test_an_accept_clears_the_failures(store):
    decide(store, reserve(store), Reason.VOICE_MISMATCH)
    decide(store, reserve(store))
    assert store.speakers.get("ann").failures == 0


def test_parallel_calls_get_no_extra_guesses(store):
    with ThreadPoolExecutor(8) as threads:
        reserved = list(threads.map(lambda _: reserve(store), range(30)))
    assert sum(isinstance(attempt, Attempt) for attempt in reserved) == 5


def test_a_call_has_three_tries_and_each_sees_the_earlier_ones(store):
    seen = []
    decide(store, reserve(store, call_id="other"), Reason.INCONCLUSIVE, 9.0)
    for reason, weight in [
        (Reason.INCONCLUSIVE, 1.0),
        (Reason.CLIPPED, 5.0),
        (Reason.WRONG_PHRASE, None),
        (Reason.VOICE_MISMATCH, 2.0),
    ]:
        decide(store, reserve(store, call_id="call"), reason, weight, seen=seen)
    assert seen == [1.0, None]
    assert reserve(store, call_id="call").reason is Reason.LOCKED
    assert isinstance(reserve(store, call_id="another"), Attempt)


@pytest.mark.parametrize("fresh_start", ["unlock", "enrol again", "an hour"])
def test_a_calls_tries_are_forgotten(store, monkeypatch, fresh_start):
    for _ in range(3):
        decide(store, reserve(store, call_id="call"), Reason.INCONCLUSIVE)
    later, seen = time.time() + 3601, ["unset"]
    {
        "unlock": lambda: store.speakers.unlock("ann"),
        "enrol again": lambda: enrol(store, replace=True),
        "an hour": lambda: monkeypatch.setattr(time, "time", lambda: later),
    }[fresh_start]()
    decide(store, reserve(store, call_id="call"), seen=seen)
    assert seen == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda store: store.speakers.delete("ann"), Reason.NOT_ENROLLED),
        (lambda store: store.speakers.opt_out("ann"), Reason.OPTED_OUT),
        (lambda store: enrol(store, replace=True), Reason.NOT_ENROLLED),
    ],
    ids=["delete", "opt-out", "replace"],
)
def test_nothing_in_flight_outlives_the_template(store, change, reason):
    verifying, enrolling = reserve(store), reserve(store, purpose=Purpose.ENROL, replace=True)
    change(store)
    assert decide(store, verifying).reason is reason
    assert not finish_enrolment(store, enrolling).enrolled


def test_of_two_first_enrolments_only_one_wins(store):
    both = [reserve(store, "bob", purpose=Purpose.ENROL) for _ in range(2)]
    assert [finish_enrolment(store, one).reason for one in both] == [None, Reason.ALREADY_ENROLLED]


def test_opting_out_erases_and_blocks_until_deleted(store):
    store.speakers.opt_out("ann")
    assert stored_template(store) is None
    assert reserve(store, purpose=Purpose.ENROL, replace=True).reason is Reason.OPTED_OUT
    assert store.speakers.delete("ann")
    assert enrol(store).enrolled


def test_a_learnt_template_is_kept_only_on_accept_and_only_over_its_own_parent(store):
    failed, first, second = (reserve(store) for _ in range(3))
    decide(store, failed, Reason.INCONCLUSIVE, successor=b"failed")
    decide(store, first, successor=b"learnt")
    decide(store, second, successor=b"stale")
    assert stored_template(store) == b"learnt"


def test_another_engine_is_a_named_refusal(store):
    assert reserve(store, engine="other").reason is Reason.ENGINE_MISMATCH


def test_ids_stay_text(store):
    names = ["007", "7", "Ann", "x'; DROP TABLE speakers; --", "zoë"]
    for name in names:
        enrol(store, name)
    assert {speaker.id for speaker in store.speakers.list()} == {"ann", *names}
    assert store.speakers.get("zoe\u0308").id == "zoë"
    for bad in ("", " ann", "a\nb", "a\0", "a" * 129):
        with pytest.raises(BadInputError, match="printable"):
            store.speakers.get(bad)
