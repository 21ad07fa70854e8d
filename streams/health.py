"""/healthz, /readyz and /metrics."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from .worker import Worker


def health_routes(worker: Worker) -> list[web.RouteDef]:
    async def healthy(_: web.Request) -> web.Response:
        """An outage is no reason to restart a worker, so this asks only that its event loop turns."""
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        reason = worker.why_not_ready()
        return web.Response(text=f"{reason or 'ready'}\n", status=503 if reason else 200)

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(worker.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    return [web.get("/healthz", healthy), web.get("/readyz", ready), web.get("/metrics", metrics)]
