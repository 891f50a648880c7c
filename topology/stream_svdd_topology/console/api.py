"""What the page asks for. Whatever waits on Kafka runs in a thread, so the live view never does."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_svdd.errors import UserError
from stream_svdd_topology.broker import clients
from stream_svdd_topology.broker.stretches import Reader
from stream_svdd_topology.console import alerts
from stream_svdd_topology.console.alerts import Filter
from stream_svdd_topology.console.monitor import Monitor
from stream_svdd_topology.console.pulse import WINDOWS_S
from stream_svdd_topology.console.search import Rest, search
from stream_svdd_topology.operations.orders import Operator
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

T = TypeVar("T")
_MOST_WAITING = 8
_Place = tuple[Annotated[int, msgspec.Meta(ge=0, lt=2**31)], Annotated[int, msgspec.Meta(ge=0, lt=2**62)]]
"""An alert's partition and offset in the output topic."""


class _Look(msgspec.Struct):
    window_s: int = WINDOWS_S[0]
    filter: Filter = msgspec.field(default_factory=Filter)
    rest: Rest | None = None


class _Opening(msgspec.Struct):
    id: str
    place: _Place


class _Order(msgspec.Struct):
    action: Literal["normal", "undo", "rollback", "pin", "unpin"]
    id: str = ""
    place: _Place | None = None
    version: int | None = None


class _Queue:
    """One thread, and a short line for it."""

    def __init__(self) -> None:
        self.thread, self._waiting = ThreadPoolExecutor(1), 0

    async def answer(self, work: Callable[[], object]) -> web.Response:
        if self._waiting >= _MOST_WAITING:
            raise web.HTTPServiceUnavailable(text="the console is busy; try again")
        self._waiting += 1
        try:
            return _json(await asyncio.wrap_future(self.thread.submit(work)))
        finally:
            self._waiting -= 1


class Api:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._output: Reader | None = self._connect()  # a wrong address or password is said at once
        self._monitor, self._reads, self._orders = Monitor(settings), _Queue(), _Queue()

    def routes(self) -> list[web.RouteDef]:
        handlers = self.state, self.search, self.event, self.order
        return [web.post(f"/api/{handler.__name__}", handler) for handler in handlers]

    async def state(self, request: web.Request) -> web.Response:
        look = await _body(request, _Look)
        return _json(self._monitor.state(look.window_s, look.filter))

    async def search(self, request: web.Request) -> web.Response:
        look = await _body(request, _Look)
        return await self._read(lambda output: search(output, self._settings.name, look.filter, look.rest))

    async def event(self, request: web.Request) -> web.Response:
        opening = await _body(request, _Opening)
        return await self._read(lambda output: alerts.event(output, opening.id, *opening.place))

    async def order(self, request: web.Request) -> web.Response:
        order = await _body(request, _Order)
        return await self._orders.answer(lambda: self._give(order))

    def close(self) -> None:
        self._monitor.close()
        self._reads.thread.submit(self._disconnect)
        for queue in (self._reads, self._orders):
            queue.thread.shutdown()

    def _give(self, order: _Order) -> str:
        # An operator of its own, as a command has, so that it acts on the topics as they are now.
        with Operator(self._settings) as operator:
            match order.action:
                case "normal":
                    place = order.place and {order.place[0]: range(order.place[1], order.place[1] + 1)}
                    outcome = operator.mark("normal", order.id, place)
                case "undo":
                    outcome = operator.undo(order.id)
                case "rollback":
                    outcome = operator.roll_back(order.version)
                case "pin":
                    outcome = operator.pin(order.version)
                case "unpin":
                    outcome = operator.unpin()
        log.info("gave an order", extra={"outcome": outcome})
        self._monitor.wake()
        return outcome

    async def _read(self, work: Callable[[Reader], object]) -> web.Response:
        def connected() -> object:
            self._output = self._output or self._connect()
            try:
                return work(self._output)
            except UserError:
                self._disconnect()  # a client may go on asking a former leader for minutes
                raise

        return await self._reads.answer(connected)

    def _connect(self) -> Reader:
        return Reader(self._settings, clients.admin(self._settings), self._settings.output)

    def _disconnect(self) -> None:
        if self._output:
            self._output.close()
        self._output = None


@web.middleware
async def explain_mistakes(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (UserError, msgspec.DecodeError, UnicodeError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def _body(request: web.Request, kind: type[T]) -> T:
    return msgspec.json.decode(await request.read(), type=kind)


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
