"""The REST application: request handling common to all routes, and the user and guild routes."""

import asyncio
import time
from email.utils import formatdate
from typing import NamedTuple

from aiohttp import web

from . import rest_channels, rest_interactions
from .limits import check_commands, require_valid
from .protocol import ApiError, build_json_response, generate_snowflake

API_PREFIX = "/api/v10"
_UNAUTHENTICATED_PATHS = ("/interactions/", "/webhooks/")
routes = web.RouteTableDef()


class RequestRecord(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    status: int
    time: float


def create_application(discord_server):
    app = web.Application(client_max_size=64 * 1024 * 1024)
    for route in (*routes, *rest_channels.routes, *rest_interactions.routes):
        app.router.add_route(
            route.method, API_PREFIX + route.path, _wrap_handler(discord_server, route.handler)
        )
    app.router.add_route(
        "*", API_PREFIX + "/{unknown:.*}", _wrap_handler(discord_server, _reject_unknown_route)
    )
    app.router.add_get("/attachments/{id}/{name}", _wrap_handler(discord_server, _download_attachment))
    app.router.add_get("/avatars/{id}/{hash}.png", _wrap_handler(discord_server, _download_avatar))
    app.router.add_get("/gateway", discord_server.gateway.handle_connection)
    return app


def _wrap_handler(discord_server, handler):
    """Add latency, rate limits, authentication, injected faults and request logging to `handler`.

    `handler(discord_server, request)` returns JSON data, bytes, or None for a 204.
    """

    async def handle_request(request):
        path = request.path.removeprefix(API_PREFIX)
        arrived_at = time.monotonic()
        if delay := discord_server.latency + discord_server.upload_seconds * request.content_type.startswith(
            "multipart/"
        ):
            await asyncio.sleep(delay)
        is_api = request.path.startswith(API_PREFIX)
        rejection, bucket_headers = (
            discord_server.rate_limits.check_request(request) if is_api else (None, {})
        )
        try:
            response = await build_response(request, path) if rejection is None else rejection
        except ApiError as api_error:
            discord_server.api_errors.append(api_error)
            response = build_json_response(
                {"code": api_error.code, "message": api_error.message}, api_error.status
            )
        except ConnectionError:
            raise
        except Exception as error:
            discord_server.handler_exceptions.append(error)
            response = build_json_response({"code": 0, "message": repr(error)}, 501)
        if response.status != 429 or response.headers.get("X-RateLimit-Scope") in ("user", "shared"):
            response.headers.update(bucket_headers)
        response.headers["Date"] = formatdate(time.time_ns() / 1e9 + discord_server.clock_offset, usegmt=True)
        discord_server.rate_limits.record_response(response)
        discord_server.requests.append(
            RequestRecord(request.method, path, dict(request.query), response.status, arrived_at)
        )
        discord_server.notifier.notify()
        return response

    async def build_response(request, path):
        needs_token = request.path.startswith(API_PREFIX) and not path.startswith(_UNAUTHENTICATED_PATHS)
        if needs_token and request.headers.get("Authorization") != f"Bot {discord_server.token}":
            raise ApiError(401, 0, "401: Unauthorized")
        for fault in discord_server.faults:
            if fault.should_fail(request.method, path):
                if fault.after_commit:
                    await handler(discord_server, request)
                return fault.build_response()
        data = await handler(discord_server, request)
        if data is None:
            return web.Response(status=204)
        if isinstance(data, bytes):
            return web.Response(body=data)
        return build_json_response(data)

    return handle_request


async def _reject_unknown_route(discord_server, request):
    raise NotImplementedError(f"The fake Discord server has no route for {request.method} {request.path}")


async def _download_attachment(discord_server, request):
    if attachment := discord_server.attachments.get(int(request.match_info["id"])):
        return attachment.data
    raise ApiError(404, 0, "This content is no longer available.")


async def _download_avatar(discord_server, request):
    users = (user for guild in discord_server.guilds for user in guild.members)
    return next(user.avatar for user in users if str(user.id) == request.match_info["id"])


@routes.get("/users/@me")
async def get_current_user(discord_server, request):
    return discord_server.bot.to_payload()


@routes.get("/users/{user}")
async def get_user(discord_server, request):
    if user := discord_server.users.get(int(request.match_info["user"])):
        return user.to_payload()
    raise ApiError(404, 10013, "Unknown User")


@routes.post("/users/@me/channels")
async def open_dm(discord_server, request):
    return discord_server.get_dm_channel(
        discord_server.users[int((await request.json())["recipient_id"])]
    ).to_payload()


@routes.get("/oauth2/applications/@me")
async def get_current_application(discord_server, request):
    return {
        "id": str(discord_server.bot.id),
        "name": discord_server.bot.name,
        "description": "",
        "icon": None,
        "bot_public": discord_server.is_public_bot,
        "bot_require_code_grant": False,
        "owner": discord_server.operator.to_payload(),
        "verify_key": "",
        "flags": 1 << 19 if discord_server.content_intent_granted else 0,
    }


@routes.get("/gateway/bot")
async def get_gateway(discord_server, request):
    limit = {
        "total": 1000,
        "remaining": discord_server.remaining_starts,
        "reset_after": 86_400_000,
        "max_concurrency": 1,
    }
    return {
        "url": discord_server.gateway.url,
        "shards": discord_server.shard_count,
        "session_start_limit": limit,
    }


@routes.get("/applications/{application}/commands")
async def list_commands(discord_server, request):
    return discord_server.commands


@routes.put("/applications/{application}/commands")
async def sync_commands(discord_server, request):
    commands = await request.json()
    check_commands(commands)
    owner = {"application_id": str(discord_server.bot.id)}
    discord_server.commands = [
        {"description": "", **command, **owner, "id": str(generate_snowflake())} for command in commands
    ]
    return discord_server.commands


def _get_guild(discord_server, request):
    for guild in discord_server.guilds:
        if guild.has_bot and str(guild.id) == request.match_info["server"]:
            return guild
    raise ApiError(404, 10004, "Unknown Guild")


@routes.get("/guilds/{server}/channels")
async def list_channels(discord_server, request):
    return [
        channel.to_payload() for channel in _get_guild(discord_server, request).channels if channel.is_visible
    ]


@routes.get("/guilds/{server}/threads/active")
async def list_active_threads(discord_server, request):
    return {"threads": _get_guild(discord_server, request).list_active_threads(), "members": []}


@routes.get("/guilds/{server}/members")
async def list_members(discord_server, request):
    raise ApiError(403, 50001, "Missing Access")  # This needs the members intent.


@routes.get("/guilds/{server}/members/search")
async def search_members(discord_server, request):
    limit = int(request.query.get("limit", 1))
    require_valid(request.query.get("query") and 1 <= limit <= 1000, "a query, and a limit of 1 to 1000")
    return _get_guild(discord_server, request).search_members(request.query["query"], limit)


@routes.get("/guilds/{server}/members/{user}")
async def get_member(discord_server, request):
    guild, user = (
        _get_guild(discord_server, request),
        discord_server.users.get(int(request.match_info["user"])),
    )
    if user not in guild.members:
        raise ApiError(404, 10007, "Unknown Member")
    return guild.build_member_payload(user) | {"user": user.to_payload()}
