"""Discord's time, for deadlines that must not depend on the host's clock."""

from email.utils import parsedate_to_datetime
from time import monotonic, time

import aiohttp


class DiscordClock:
    """Follows the `Date` header of the API responses that `trace_config` observes."""

    def __init__(self, trace_config: aiohttp.TraceConfig) -> None:
        self._date_header, self._received_at = "", 0.0
        trace_config.on_request_end.append(self._record_date)

    def get_time(self) -> float:
        """Return the Unix time, accurate to about a second. Before the login, this is the host's time."""
        if not self._date_header:
            return time()
        return parsedate_to_datetime(self._date_header).timestamp() + monotonic() - self._received_at

    async def _record_date(
        self, session: object, context: object, params: aiohttp.TraceRequestEndParams
    ) -> None:
        # A download has no token, and its response can come from a cache.
        if "Authorization" in params.headers and (date_header := params.response.headers.get("Date")):
            self._date_header, self._received_at = date_header, monotonic()
