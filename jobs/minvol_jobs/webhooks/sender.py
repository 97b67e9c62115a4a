"""The thread in each API process that makes the calls in the outbox, many at a time."""

import asyncio
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from minvol.errors import InputError
from minvol_jobs.db.database import Database
from minvol_jobs.errors import Unavailable, describe
from minvol_jobs.logs import log, warn_now_and_then
from minvol_jobs.settings import Settings
from minvol_jobs.webhooks import outbox
from minvol_jobs.webhooks.addresses import check_url
from minvol_jobs.webhooks.outbox import Answer, Message
from minvol_jobs.webhooks.signing import secret, signed_headers

ANSWER_SECONDS = 15.0


class Sender:
    """Calls in flight hold no connection to the database: they are recorded in batches."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self._calls: dict[Message, asyncio.Task[Answer]] = {}

    def start(self) -> None:
        threading.Thread(
            target=asyncio.run, args=[self.run()], name="webhooks", daemon=True
        ).start()

    async def run(self) -> None:
        # Names are looked up in threads, and slow look-ups must not take all of them.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * outbox.MOST_IN_ALL))
        async with _client() as client:
            while True:
                is_busy = False
                try:
                    is_busy = await self._round(client)
                except Unavailable as error:
                    warn_now_and_then("webhooks wait for the database", cause=describe(error))
                except Exception:
                    log.exception("a round of webhooks failed")
                idle_seconds = 0.2 if self.settings.webhook_hosts else 5
                await asyncio.sleep(0.02 if is_busy else idle_seconds)

    async def _round(self, client: httpx.AsyncClient) -> bool:
        ended = [(message, call.result()) for message, call in self._calls.items() if call.done()]
        if ended:
            await asyncio.to_thread(outbox.settle, self.database, ended)
        for message, answer in ended:
            del self._calls[message]
            if answer.error:  # without the URL, which may hold a token
                log.warning("webhook not delivered", job=message.job, cause=answer.error)
        claimed, secrets = await asyncio.to_thread(self._claim)
        for message in claimed:
            call = self._call(client, message, secrets[message.owner])
            self._calls[message] = asyncio.create_task(call)
        return bool(ended or claimed)

    def _claim(self) -> tuple[list[Message], dict[str, str]]:
        claimed = outbox.claim(self.database, self._calls, self.settings.lease_seconds)
        owners = {message.owner for message in claimed}
        return claimed, {owner: secret(self.database, owner) for owner in owners}

    async def _call(self, client: httpx.AsyncClient, message: Message, secret: str) -> Answer:
        """Of the reply, only the status and Retry-After are read."""
        headers = signed_headers(secret, message.id, message.body)
        try:
            check_url(self.settings, message.url)  # the list may have changed since submission
            async with (
                asyncio.timeout(ANSWER_SECONDS),
                client.stream("POST", message.url, content=message.body, headers=headers) as reply,
            ):
                return _answer_in(reply)
        except InputError as error:
            return Answer(str(error))
        except TimeoutError:
            return Answer(f"The receiver gave no answer in {ANSWER_SECONDS:g} s.")
        except httpx.ConnectError as error:
            return Answer(f"The receiver cannot be reached: {error}")
        except Exception as error:  # whose message could quote the reply
            return Answer(f"The call failed with {type(error).__name__}.")


def _answer_in(reply: httpx.Response) -> Answer:
    if reply.is_success:
        return Answer()
    pause = _seconds_until(reply.headers.get("retry-after", ""))
    return Answer(
        f"The receiver answered {reply.status_code}.",
        is_gone=reply.status_code == httpx.codes.GONE,
        retry_after=min(max(0, pause), outbox.RETRY_SECONDS),
    )


def _seconds_until(retry_after: str) -> float:
    """The header is a count of seconds or a date (RFC 9110). Anything else asks for nothing."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()


def _client() -> httpx.AsyncClient:
    return httpx.AsyncClient(
        verify=ssl.create_default_context(),  # the host's authorities, or SSL_CERT_FILE
        trust_env=False,  # no proxy, and no passwords from .netrc
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        headers={"user-agent": "minvol"},
        follow_redirects=False,
        timeout=None,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
    )
