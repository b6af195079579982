"""Every reach into faust's and aiokafka's private parts. Each has a test that fails if the part moves."""

import faust
from faust.app import base

_FETCH_WAIT_MS = 50
_LONGEST_IDLE_S = 10


class BrokerlessApp(faust.App):
    """Runs agents over in-memory channels."""

    class BootStrategy(base.BootStrategy):
        enable_kafka = False

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False

    async def on_started(self) -> None:
        await super().on_started()
        self.flow_control.resume()  # only a partition assignment would do it otherwise


def shorten_fetch_wait(app: faust.App) -> None:
    """Faust fixes it at 1.5 s. A partition left out of one fetch, for being busy, then waits that long."""
    fetcher = app.consumer._thread._consumer._fetcher  # type: ignore[attr-defined]
    fetcher._fetch_max_wait_ms = min(fetcher._fetch_max_wait_ms, _FETCH_WAIT_MS)  # the read fails if it has moved


def is_polling(app: faust.App) -> bool:
    """A worker can be alive and never consume. One of more workers than partitions is ready, though it holds none."""
    consumer = app.consumer._thread._consumer if app.started else None  # type: ignore[attr-defined]
    if consumer is None or app.rebalancing or not app.consumer_generation_id:
        return False
    return not consumer.assignment() or bool(consumer._subscription.fetcher_idle_time < _LONGEST_IDLE_S)
