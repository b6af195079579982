"""Every reach into faust's and aiokafka's private parts. Each has a test that fails if the part moves."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import faust
from faust.app import base
from faust.transport.drivers import aiokafka as driver
from faust.types import ChannelT, TransportT
from mode import Service
from mode.services import WaitResults
from mode.utils.futures import maybe_async

logging.getLogger(__name__).setLevel(logging.WARNING)  # faust tells of each part's start under its class's module

_FETCH_WAIT_MS = 500
_LONGEST_IDLE_S = 10
_LEAVING_S = 5


class BrokerlessApp(faust.App):
    """Runs agents over in-memory channels."""

    class BootStrategy(base.BootStrategy):
        enable_kafka = False

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False

    async def on_started(self) -> None:
        await super().on_started()
        self.flow_control.resume()  # only a partition assignment would do it otherwise


class _SameLoop(driver.AIOKafkaConsumerThread):
    """Faust reads Kafka on a second thread, in case an agent blocks the loop. Ours never do, and the hops are dear."""

    wait_for_shutdown = False
    start, stop, crash = Service.start, Service.stop, Service.crash  # type: ignore[assignment]
    _stopped_set, set_shutdown = Service._stopped_set, Service.set_shutdown
    _stop_children, _stop_futures = Service._stop_children, Service._stop_futures

    async def on_start(self) -> None:
        await super().on_start()
        fetcher = self._ensure_consumer()._fetcher
        # aiokafka leaves a busy partition out of its next fetch after 0.1 s, and it then waits for that fetch to end.
        # Each has a read first, which fails if it has moved.
        fetcher._prefetch_backoff = max(fetcher._prefetch_backoff, _LONGEST_IDLE_S)
        fetcher._fetch_max_wait_ms = min(fetcher._fetch_max_wait_ms, _FETCH_WAIT_MS)  # what a rebalance must wait out

    async def on_stop(self) -> None:
        with suppress(TimeoutError):  # after a crash, a rebalance that it waits for never ends
            async with asyncio.timeout(_LEAVING_S):
                await self.on_thread_stop()

    async def call_thread(self, fun: Callable[..., Awaitable[Any]], *args: Any, **kwargs: Any) -> Any:
        return await maybe_async(fun(*args, **kwargs))


class _Consumer(driver.Consumer):
    async def wait_first(self, *coros: Any, **options: Any) -> WaitResults:
        """Faust hands each message over in a race of four tasks, which only a delivery that may block needs."""
        delivery, *rivals = coros
        full = any(channel.queue.full() for channel in cast(set[ChannelT[Any]], self.app.topics))
        if not rivals or full or not self.flow_active or not self.app.flow_control.is_active():
            return await super().wait_first(*coros, **options)
        for rival in rivals:
            rival.close()
        return WaitResults([delivery], [await delivery], False)

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _SameLoop(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)


class _Transport(driver.Transport):
    Consumer = _Consumer


class WorkerApp(faust.App):
    """Runs agents on Kafka. They send through a producer of their own, so faust's is not started."""

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False

    def _new_transport(self) -> TransportT:
        return _Transport(self.conf.broker_consumer, self)


def is_polling(app: faust.App) -> bool:
    """A worker can be alive and never consume. One of more workers than partitions is ready, though it holds none."""
    consumer = app.consumer._thread._consumer if app.started else None  # type: ignore[attr-defined]
    if consumer is None or app.rebalancing or not app.consumer_generation_id:
        return False
    return not consumer.assignment() or bool(consumer._subscription.fetcher_idle_time < _LONGEST_IDLE_S)
