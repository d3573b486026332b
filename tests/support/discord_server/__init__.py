"""A fake Discord server on 127.0.0.1 that implements the Gateway and REST protocols for the real discord.py.

    async with FakeDiscordServer() as discord_server:
        guild = discord_server.add_guild("Cafe")
        general, alice = guild.add_channel("general"), guild.add_member("alice")
        async with BotProcess(discord_server, cwd=directory, env={"DATA_DIR": "data"}):
            await general.send_and_wait(guild.owner, "!learn on")
            general.send_message(alice, "the kettle is on")
            reply = await general.invoke_slash(alice, "tweet", mode="classic").wait_for_reply()

Methods that change state are synchronous and dispatch their events to any connected bot. Methods that wait
for the bot are coroutines and raise a descriptive TimeoutError. `BotProcess` runs the bot in a subprocess and
`run_client` runs a client in this process. Both block non-loopback connections and, unless given
`skip_delays=False`, shorten discord.py's delays (5 s between identifies, 2 s before `on_ready`).

Attributes of `FakeDiscordServer` that record the bot's activity:
    replies                  every message sent or edited
    requests                 every REST call, with its method, path, query, status and time
    api_errors               every 4xx `ApiError`, including those that the bot suppressed
    commands, deleted_messages, typing_channels
    gateway.identify_count, gateway.resume_count, gateway.member_requests

Attributes that configure it:
    token                    changing it causes 401s for a running bot
    content_intent_granted   False closes the gateway with code 4014
    is_public_bot            the Developer Portal's Public Bot setting
    response_deadline        seconds allowed for an interaction's initial response
    latency, upload_seconds  seconds added to every request, and to a request with files
    clock_offset             seconds added to the `Date` header, which ignores a patched `time.time`
    page_size                the maximum number of messages in a history page
    mask_hidden_channels     whether a channel that the bot cannot view loses its name and overwrites
    file_size_limit, remaining_starts, rate_limits, gateway.drops_member_requests

A guild created with `bot=False` has installed the commands without the `bot` scope: only interactions
arrive until `invite_bot()`, which also gives the bot a recent `joined_at`.

Discord behaviour that is reproduced:
- Interactions also arrive from channels that the bot cannot view, and carry the member's permissions there.
- The first follow-up after a deferral inherits the deferral's ephemeral flag.
- A reply mentions the referenced message's author, unless `ping=False`.
- An upload's name is reduced to ASCII letters, digits and `._-`, and the original stem becomes its `title`.
- Without the members intent a bot can fetch one member, and search by a prefix of a username or nickname
  (REST, or `Guild.query_members`). It cannot list all members, and receives no member events.
- Messages, embeds, components, modals and commands that exceed Discord's limits are rejected.
- Responses carry `X-RateLimit-*` headers, and more than 50 requests a second get a global 429.
- More than 120 gateway frames a minute close the connection with code 4008.
- A repeated `nonce` with `enforce_nonce` returns the first message and creates no other.
- Posting in a locked thread requires Manage Threads.
"""

from .channels import Channel
from .guilds import Guild
from .in_process import redirect_discord_py, run_client
from .interactions import Interaction, Modal
from .messages import Message
from .process import BotProcess
from .replies import Reply
from .server import FakeDiscordServer
from .users import Role, User

__all__ = [
    "BotProcess",
    "Channel",
    "FakeDiscordServer",
    "Guild",
    "Interaction",
    "Message",
    "Modal",
    "Reply",
    "Role",
    "User",
    "redirect_discord_py",
    "run_client",
]
