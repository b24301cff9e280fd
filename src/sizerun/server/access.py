"""The service's secrets, and the short-lived tokens that stand in for them in a browser.

A token is `EXPIRY.SUBJECT.SIGNATURE`: seconds since 1970, the URL-encoded subject, and the HMAC-SHA256 of all that
comes before the last dot, in hex. A Shopify theme can make one.
"""

import hmac
import time
from dataclasses import dataclass, field
from urllib.parse import quote_plus, unquote_plus

COOKIE = "sizerun"
SHOPPER_SECONDS, PLANNER_SECONDS = 3_600, 12 * 3_600

_SKEW = 300  # seconds by which another host's clock may be ahead


@dataclass(frozen=True)
class Access:
    """Who may call the service."""

    key: str = field(repr=False)
    """The API key."""
    token_secret: str = field(repr=False)
    """Signs shoppers' tokens."""
    shopify_secret: str | None = field(default=None, repr=False)
    """Shopify signs its webhooks with it."""
    origins: tuple[str, ...] = ()
    """The other sites whose pages may call the shoppers' endpoints."""
    woocommerce_secret: str | None = field(default=None, repr=False)
    """WooCommerce signs its webhooks with it."""

    def is_key(self, text: str) -> bool:
        """Whether some `text` is the API key."""
        return same(text, self.key)

    def shopper_token(self, customer: str) -> str:
        """A token that stands for one `customer`."""
        return _signed(self.token_secret, customer, SHOPPER_SECONDS)

    def shopper(self, token: str) -> str | None:
        """The customer whom a `token` stands for; None if it is not valid."""
        return _subject(self.token_secret, token, SHOPPER_SECONDS)

    def planner_token(self, sign_outs: int = 0) -> str:
        """A token for the workbench of a shop that has had so many `sign_outs`.

        It takes both secrets, so that it gives no way to test guesses at a weak key.
        """
        return _signed(self.token_secret + self.key, str(sign_outs), PLANNER_SECONDS)

    def planner(self, token: str) -> int | None:
        """The count of sign-outs in a `token` for the workbench; None if it is forged or has expired."""
        subject = _subject(self.token_secret + self.key, token, PLANNER_SECONDS)
        return int(subject) if subject and subject.isdecimal() else None


def same(one: str, other: str) -> bool:
    """Whether `one` text equals an `other`, in a time that does not tell where they differ."""
    return hmac.compare_digest(one.encode(errors="replace"), other.encode())


def _signed(secret: str, subject: str, seconds: int) -> str:
    claim = f"{int(time.time()) + seconds}.{quote_plus(subject)}"
    return f"{claim}.{_signature(secret, claim)}"


def _subject(secret: str, token: str, seconds: int) -> str | None:
    """The subject of a token that has our signature, and that expires within some `seconds`; otherwise None."""
    claim, _, signature = token.rpartition(".")
    expiry, _, subject = claim.partition(".")
    valid = same(signature, _signature(secret, claim)) and expiry.isdecimal()
    return unquote_plus(subject) if valid and 0 < float(expiry) - time.time() <= seconds + _SKEW else None


def _signature(secret: str, claim: str) -> str:
    return hmac.digest(secret.encode(), claim.encode(errors="replace"), "sha256").hex()
