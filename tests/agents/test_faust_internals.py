import asyncio

from faust.types import TP, Message

from sayso.agents.faust_internals import WorkerApp


async def test_a_message_that_a_rebalance_overtakes_is_dropped_and_the_partition_is_read_again_whole(tmp_path):
    """Faust yields to the loop before every 101st message, which is where this rebalance falls."""
    loop, partition, delivered, over = asyncio.get_running_loop(), TP("topic", 0), [], asyncio.Event()
    app = WorkerApp("test", broker="kafka://127.0.0.1:1", web_enabled=False, datadir=tmp_path, loop=loop)
    app.finalize()
    app.flow_control.resume()
    consumer, fetches = app.consumer, iter([101, 150])

    def revoke():
        consumer.stop_flow()
        app.flow_control.suspend()
        loop.call_later(0.05, assign)

    def assign():
        delivered.clear()
        consumer._read_offset[partition] = 0
        app.flow_control.resume()
        consumer.resume_flow()

    async def deliver(message):
        await app.flow_control.acquire()  # as faust's conductor does
        delivered.append(message.offset)

    async def getmany(**_):
        if not consumer.flow_active:
            await consumer.can_resume_flow.wait()
        if (count := next(fetches, None)) is None:
            over.set()
            await asyncio.Future()
        for offset in range(count):
            if (count, offset) == (101, 100):
                loop.call_soon(revoke)
            yield partition, Message(*partition, offset, 0, 0, None, None, b"", None, tp=partition)

    consumer.callback, consumer.getmany = deliver, getmany
    draining = asyncio.create_task(consumer._drain_messages(consumer))
    async with asyncio.timeout(30):
        await over.wait()
    draining.cancel()
    assert delivered == list(range(150))
