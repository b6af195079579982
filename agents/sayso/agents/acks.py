"""Acknowledging in order. Faust commits past an event that is held while later ones are acknowledged."""

from collections import defaultdict, deque
from dataclasses import dataclass

from faust.types import TP, EventT


@dataclass(eq=False)
class Receipt:
    event: EventT[bytes]
    done: bool = False


class OrderedAcks:
    """A queue for each partition, of which only the finished prefix is acknowledged."""

    def __init__(self) -> None:
        self._queues: dict[TP, deque[Receipt]] = defaultdict(deque)

    def hold(self, event: EventT[bytes]) -> Receipt:
        receipt = Receipt(event)
        self._queues[event.message.tp].append(receipt)
        return receipt

    def release(self, *receipts: Receipt) -> None:
        for receipt in receipts:
            receipt.done = True
            queue = self._queues[receipt.event.message.tp]
            while queue and queue[0].done:
                queue.popleft().event.ack()

    def forget(self) -> None:
        """After a rebalance the partitions' next owner reads the held events again."""
        self._queues.clear()
