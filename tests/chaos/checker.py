"""What must hold after any faults, checked against what the callers saw, the database and the decisions topic."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sayso.decision.lockout import is_failure


@dataclass
class Evidence:
    calls: list  # what each caller saw
    acknowledged: set  # speakers whose enrolment was answered with success
    attempts: list  # every stored verification
    failures: dict  # the stored count, for each speaker whose template still opens
    published: list  # the answers on the decisions topic, signatures checked
    calm_accepts: set  # the calls that the library accepts on the same audio


def violations(found):
    by_call, by_speaker = defaultdict(list), defaultdict(list)
    for attempt in found.attempts:
        by_call[attempt.call_id].append(attempt)
        if attempt.answer is None:
            yield f"unsettled: attempt {attempt.id}"
            continue
        by_speaker[attempt.speaker].append(attempt.answer)
        if attempt.answer.accepted and attempt.call_id not in found.calm_accepts:
            yield f"accepted only under faults: call {attempt.call_id}"

    for call in found.calls:
        stored = [attempt.answer for attempt in by_call[call.planned.id]]
        if len(stored) > 1 or (call.taken and not stored):
            yield f"not one stored decision: call {call.planned.id} has {len(stored)}"
        elif call.answers not in ([], stored):
            yield f"told something else: call {call.planned.id}"

    answers = {attempt.id: attempt.answer for attempt in found.attempts}
    for answer in found.published:
        if answer != answers.get(answer.attempt_id):
            yield f"published something else: attempt {answer.attempt_id}"

    for speaker in sorted(found.acknowledged - found.failures.keys()):
        yield f"enrolment lost: {speaker}"

    for speaker, count in found.failures.items():
        tally = Counter("failed" if is_failure(answer) else answer.outcome for answer in by_speaker[speaker])
        # An accept clears the count, so only without one is the exact figure known.
        if count > tally["failed"] or (count != tally["failed"] and not tally["accept"]):
            yield f"miscounted: {speaker} has {count} failures from {tally['failed']} failed tries"
