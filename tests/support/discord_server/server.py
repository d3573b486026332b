"""The fake Discord server: its state, its listening socket, and methods that wait for the bot."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count, cycle
from urllib.parse import quote

from aiohttp import web
from discord import ChannelType

from . import rest
from .channels import Channel
from .faults import Fault
from .gateway import Gateway, get_shard_id
from .guilds import DEFAULT_PERMISSIONS, Guild
from .limits import MAX_FILE_SIZE
from .messages import Attachment, Message
from .notifier import TIMEOUT, ChangeNotifier
from .protocol import generate_snowflake
from .rate_limits import RateLimits
from .replies import ReplyQueue
from .startup.sitecustomize import GUILD_READY_TIMEOUT
from .users import User

# Milliseconds since Discord's epoch (2018). Each guild adds one, so shards are assigned round-robin.
_FIRST_GUILD_TIMESTAMP = 120_000_000_000
_FLOOD_BATCH_SIZE = 500


class FakeDiscordServer:
    """An async context manager that serves the REST API and the Gateway on 127.0.0.1."""

    def __init__(self, *, shard_count=1):
        self.shard_count = shard_count
        self.remaining_starts = 1000  # `session_start_limit.remaining` in GET /gateway/bot.
        self.token = "loopback-token"
        self.content_intent_granted = True
        self.is_public_bot = False
        self.mask_hidden_channels = True
        self.response_deadline = 3
        self.latency = self.upload_seconds = 0
        self.clock_offset = 0
        self.page_size = 100
        self.file_size_limit = MAX_FILE_SIZE
        self.rate_limits = RateLimits()

        self.bot, self.operator = User("markov", bot=True), User("operator")
        self.users = {user.id: user for user in (self.bot, self.operator)}
        self.guilds, self.commands, self.faults = [], [], []
        self.channels, self.attachments, self.interactions = {}, {}, {}
        self.messages_by_nonce = {}
        self.replies, self.deleted_messages, self.typing_channels = [], [], []
        self.requests, self.api_errors, self.handler_exceptions = [], [], []

        self.notifier = ChangeNotifier()
        self.notifier.abort_checks.append(
            lambda: self.handler_exceptions and repr(self.handler_exceptions[0])
        )
        self.reply_queue = ReplyQueue(self.notifier)
        self.gateway = Gateway(self)
        self._guild_ids = (milliseconds << 22 for milliseconds in count(_FIRST_GUILD_TIMESTAMP))

    async def __aenter__(self):
        self._runner = web.AppRunner(rest.create_application(self), access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        await self.gateway.disconnect(resumable=False)
        await self._runner.cleanup()
        if self.handler_exceptions:
            raise self.handler_exceptions[0]

    def add_guild(self, name="server", *, everyone=DEFAULT_PERMISSIONS, shard=None, bot=True):
        """Create a guild, with the bot as a member if `bot`. `everyone` is the permissions of @everyone."""
        if shard is not None and not 0 <= shard < self.shard_count:
            raise ValueError(f"There is no shard {shard} among {self.shard_count}")
        guild_id = next(
            candidate_id
            for candidate_id in self._guild_ids
            if shard in (None, get_shard_id(candidate_id, self.shard_count))
        )
        guild = Guild(self, guild_id, name, everyone)
        self.guilds.append(guild)
        if bot:
            guild.invite_bot(backdate=True)
        return guild

    def switch_application(self, bot=None):
        """Serve the application of `bot`, or a new one without guilds. Return the previous bot user."""
        previous_bot, self.bot = self.bot, bot or User("other-application", bot=True)
        self.users[self.bot.id] = self.bot
        self.token, self.commands = f"loopback-token-{self.bot.id}", []
        self.gateway.sessions.clear()
        return previous_bot

    def get_dm_channel(self, user):
        """Return the DM channel between the bot and `user`, creating it if needed."""
        existing = next((channel for channel in self.channels.values() if channel.recipient is user), None)
        return existing or Channel(self, None, user.name, ChannelType.private, recipient=user)

    def add_attachment(self, name, data):
        attachment_id = generate_snowflake()
        url = f"{self.url}/attachments/{attachment_id}/{quote(name, safe='')}"
        content = data.encode() if isinstance(data, str) else data
        self.attachments[attachment_id] = Attachment(attachment_id, name, content, url)
        return self.attachments[attachment_id]

    def inject_fault(
        self,
        status,
        *,
        path="",
        method=None,
        times=1,
        every=1,
        retry_after=0.01,
        scope="user",
        code=0,
        after_commit=False,
    ):
        """Answer matching requests with `status`, and return the `Fault`.

        `path` is a regular expression. Every `every`th match fails, `times` times (None: until cleared).
        `scope` and `retry_after` apply to a 429; see `build_429`. With `after_commit`, the request takes
        effect before it fails.
        """
        self.faults.append(Fault(status, path, method, times, every, retry_after, scope, code, after_commit))
        return self.faults[-1]

    async def wait_for_reply(self, containing="", *, predicate=None, timeout=TIMEOUT):
        """Consume and return the oldest reply that contains `containing` and satisfies `predicate`."""
        return await self.reply_queue.pop_matching(containing, predicate, timeout)

    async def wait_until(self, condition, timeout=TIMEOUT):
        """Wait until `condition()` is true. It is evaluated only after the bot acts on this server."""
        return await self.notifier.wait_until(condition, "a condition", timeout)

    async def wait_until_parsed(self, timeout=TIMEOUT):
        """Wait until the bot has parsed every event. Its handlers may still be running."""
        await self.gateway.wait_until_parsed(timeout)

    async def wait_until_ready(self, shard_ids=None, timeout=TIMEOUT):
        """Wait until `shard_ids` (by default, all of the bot's shards) are connected and ready."""

        def is_connected():
            sessions = self.gateway.connected_sessions
            expected_ids = shard_ids or (sessions and range(sessions[0].shard_count))
            return expected_ids and set(expected_ids) <= {session.shard_id for session in sessions}

        await self.notifier.wait_until(is_connected, "the bot to connect", timeout)
        await self.wait_until_parsed(timeout)
        # discord.py becomes ready `guild_ready_timeout` after the last guild, without sending a frame.
        await asyncio.sleep(GUILD_READY_TIMEOUT * 1.5)
        await self.wait_until_parsed(timeout)

    @asynccontextmanager
    async def simulate_disconnect(self, *, resume, failures=0):
        """Disconnect the bot from the gateway for a block, then wait until it is ready.

        Events from the block are replayed only with `resume`. The first `failures` reconnect attempts get a
        503.
        """
        await self.wait_until_parsed()
        shard_ids = [session.shard_id for session in self.gateway.connected_sessions]
        self.gateway.accepting.clear()
        self.gateway.connections_to_reject = failures
        try:
            await self.gateway.disconnect(resumable=resume)
            yield
        finally:
            self.gateway.accepting.set()
        await self.wait_until_ready(shard_ids)

    async def force_reconnect(self, *, resume, failures=0):
        """Close every gateway connection and wait until the bot has reconnected."""
        async with self.simulate_disconnect(resume=resume, failures=failures):
            pass

    async def flood_channel(self, channel, authors, texts, *, store=True):
        """Send `texts` as fast as the bot reads them, and wait until it has parsed all.

        Without `store`, the messages are not added to the channel's history.
        """
        author_cycle = cycle([authors] if isinstance(authors, User) else authors)
        for number, text in enumerate(texts, 1):
            message = Message(channel, next(author_cycle), text)
            if store:
                channel.messages.add(message)
            channel.guild.dispatch_event("MESSAGE_CREATE", message.to_event_payload())
            if number % _FLOOD_BATCH_SIZE == 0:
                await asyncio.sleep(0)
                while any(session.connection.frames.qsize() for session in self.gateway.connected_sessions):
                    await asyncio.sleep(0.001)
        await self.wait_until_parsed()
