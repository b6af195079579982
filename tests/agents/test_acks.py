from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from sayso.agents.acks import OrderedAcks


@given(st.permutations(range(12)))
def test_each_partition_acknowledges_exactly_its_finished_prefix(order):
    acks, acknowledged = OrderedAcks(), {0: [], 1: []}
    events = [
        SimpleNamespace(message=SimpleNamespace(tp=n % 2), ack=lambda n=n: acknowledged[n % 2].append(n))
        for n in range(12)
    ]
    receipts = [acks.hold(event) for event in events]
    for step, number in enumerate(order):
        acks.release(receipts[number])
        for partition, done in acknowledged.items():
            first_unfinished = min((n for n in order[step + 1 :] if n % 2 == partition), default=12)
            assert done == list(range(partition, first_unfinished, 2))
