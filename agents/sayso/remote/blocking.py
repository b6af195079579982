"""The client of a gateway, for programs without an event loop."""

import ssl

from sayso.remote.asynchronous import AsyncClient
from sayso.remote.threaded import Threaded, blocking


class Client(Threaded[AsyncClient]):
    """`AsyncClient` on a thread of its own. Any number of threads may share one. Close it, or use `with`."""

    enroll = blocking(AsyncClient.enroll)
    add_take = blocking(AsyncClient.add_take)
    verify = blocking(AsyncClient.verify)
    identify = blocking(AsyncClient.identify)
    speakers = blocking(AsyncClient.speakers)
    speaker = blocking(AsyncClient.speaker)
    delete = blocking(AsyncClient.delete)
    opt_out = blocking(AsyncClient.opt_out)
    unlock = blocking(AsyncClient.unlock)
    open_session = blocking(AsyncClient.open_session)
    session = blocking(AsyncClient.session)
    add_factor = blocking(AsyncClient.add_factor)
    watch = blocking(AsyncClient.watch)
    unwatch = blocking(AsyncClient.unwatch)
    watchlist = blocking(AsyncClient.watchlist)
    attempts = blocking(AsyncClient.attempts)
    attempt = blocking(AsyncClient.attempt)
    mark = blocking(AsyncClient.mark)
    audit = blocking(AsyncClient.audit)
    overview = blocking(AsyncClient.overview)
    signing_keys = blocking(AsyncClient.signing_keys)
    listen = blocking(AsyncClient.listen)

    def __init__(self, url: str | None = None, key: str | None = None, *, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(AsyncClient(url, key, tls=tls))
