"""Names as 64-bit keys. A key depends on its own name alone, so a name that is new needs no new vocabulary."""

import hmac
from functools import lru_cache
from hashlib import blake2b

import numpy as np
import polars as pl

from sizerun.data.labels import encode
from sizerun.data.text import fold
from sizerun.runtime.arrays import Ints

PSEUDONYM = "hash:"
"""What stands for an e-mail address begins with this."""

_ODD = np.uint64(0x9E3779B97F4A7C15)


@lru_cache(maxsize=16_384)
def key(name: str | None) -> int:
    """The same number for every spelling of a `name`, and 0 for no name."""
    return int.from_bytes(blake2b(fold(name).encode(), digest_size=8).digest()) if name else 0


def keys_of(column: pl.Series) -> Ints:
    """The `key` of each name in a `column`."""
    if len(column) < 200 and not column.dtype.is_float():
        return np.array([key(name) for name in column.cast(pl.String).to_list()], np.uint64)
    coded = encode(column)
    return coded.mapped({code: key(name) for code, name in coded.texts.items()}, 0, np.uint64)


def paired(first: Ints, second: Ints | int) -> Ints:
    """A key for each pair of a `first` and a `second` key, and 0 where the first is 0."""
    return np.where(first > 0, (first ^ (first >> np.uint64(31))) * _ODD + np.asarray(second, np.uint64), first)


def index_of(*keys: Ints) -> Ints:
    """The distinct ones among some arrays of `keys`, in order. The first is 0: the slot of whatever is unknown."""
    return pl.Series(np.concatenate([np.zeros(1, np.uint64), *keys])).unique().sort().to_numpy(writable=True)


def slots(index: Ints, keys: Ints) -> Ints:
    """Where each of some `keys` stands in an `index` from `index_of`, or 0 if it is not there."""
    at = np.searchsorted(index, keys, "right") - 1
    return np.where(index[at] == keys, at, 0)


def pseudonym(name: str, secret: bytes) -> str:
    """What a history has for a customer's `name`: for an e-mail address, a hash keyed by the `secret`."""
    return (
        PSEUDONYM + hmac.digest(secret, fold(name).encode(errors="replace"), "sha256")[:16].hex()
        if "@" in name
        else name
    )


def pseudonyms(customers: pl.Series, secret: bytes) -> pl.Series:
    """The `pseudonym` of each of some `customers`, by a `secret`."""
    if len(customers) < 200 and not any("@" in str(name) for name in customers.to_list()):
        return customers
    names = customers.drop_nulls().unique().cast(pl.String)
    addresses = names.filter(names.str.contains("@", literal=True))
    if addresses.is_empty():
        return customers
    hashes = [pseudonym(address, secret) for address in addresses]
    return customers.cast(pl.String).replace(addresses, hashes)
