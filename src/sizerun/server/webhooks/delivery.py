"""What the webhooks of all platforms have in common."""

import base64
import datetime as dt
import hmac
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl
from pydantic import AfterValidator, BaseModel, ConfigDict

from sizerun.data.text import tidy
from sizerun.io.orders.outcomes import read_reasons
from sizerun.server.access import same
from sizerun.server.ledger.platforms import OrderNews, record
from sizerun.server.live.advising import LiveAdvisor

Answer = dict[str, Any]
Words = Annotated[str, AfterValidator(lambda text: tidy(text)[:300])]
Moment = Annotated[dt.datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=dt.UTC))]


class Payload(BaseModel):
    """The fields that we read of a webhook's body, or of a part of it."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Delivery:
    """One webhook whose signature is right."""

    topic: str
    body: bytes
    advising: LiveAdvisor
    sent: dt.datetime | None = None
    """When its event happened, if the platform says."""

    def record(self, news: OrderNews) -> Answer:
        """Add some `news` to the ledger, and count its lines."""
        counts = record(self.advising.ledger, news)
        self.advising.expected.append(news.address or news.account)
        return counts


def dispatch(delivery: Delivery, topics: Mapping[str, Callable[[Delivery], Answer]]) -> Answer:
    """Act on a `delivery` as one of some `topics`. Any other gets a 200 too, or the platform would stop all of it."""
    if act := topics.get(delivery.topic):
        return act(delivery)
    return ignored(f'sizerun does not act on "{delivery.topic[:100]}". It does on {", ".join(topics)}')


def ignored(why: str) -> Answer:
    """The answer that says that nothing was done, and `why`."""
    return {"ignored": why}


def is_signed(body: bytes, signature: str, secrets: Iterable[str]) -> bool:
    """Whether a `body` has a `signature` by one of some `secrets`: its HMAC-SHA256, in base64."""
    digests = (hmac.digest(secret.encode(), body, "sha256") for secret in secrets if secret)
    return any(same(signature, base64.b64encode(digest).decode()) for digest in digests)


def seconds(time: dt.datetime | None) -> float:
    """A `time` as a part of an event's rank. An unknown one comes first."""
    return time.timestamp() if time else 0


def reason_in(*texts: str | None) -> str:
    """The outcome of a return, by the first of some `texts` that names a misfit."""
    return next((one for one in read_reasons(pl.Series(texts, dtype=pl.String)) if one != "returned"), "returned")
