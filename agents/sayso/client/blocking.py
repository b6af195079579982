"""The client for programs without an event loop."""

from sayso.client.asynchronous import AsyncSayso
from sayso.remote.threaded import Threaded, blocking
from sayso.settings import Settings


class Sayso(Threaded[AsyncSayso]):
    """`AsyncSayso` on a thread of its own. Any number of threads may share one. Close it, or use `with`."""

    enroll = blocking(AsyncSayso.enroll)
    add_take = blocking(AsyncSayso.add_take)
    verify = blocking(AsyncSayso.verify)
    identify = blocking(AsyncSayso.identify)
    watch = blocking(AsyncSayso.watch)

    def __init__(self, settings: Settings | None = None, *, warm: bool = True) -> None:
        super().__init__(client := AsyncSayso(settings, warm=warm))
        self.speakers, self.watchlist = client.speakers, client.watchlist
