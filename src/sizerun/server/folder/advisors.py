"""The shop's advisors. The version of each is the id of the job that trained it, or `IN_FOLDER`."""

from pathlib import Path

from sizerun.advisor.saving.folder import secret_of
from sizerun.errors import NotFoundError, NotReadyError
from sizerun.runtime.storage import MANIFEST
from sizerun.server.shop import Shop

IN_FOLDER = "folder"
"""The version of the advisor that a command saved in the shop's own folder."""


def advisor_folder(shop: Shop, version: str) -> Path:
    """Where a `shop` keeps the advisor of some `version`."""
    return (shop.folder if version == IN_FOLDER else shop.results(version)) / "advisor"


def versions(shop: Shop) -> dict[str, float]:
    """When each of a `shop`'s advisors was trained, the latest first."""
    manifests = {one: advisor_folder(shop, one) / MANIFEST for one in (*shop.finished("advisor"), IN_FOLDER)}
    times = {one: path.stat().st_mtime for one, path in manifests.items() if path.is_file()}
    return dict(sorted(times.items(), key=lambda pair: -pair[1]))


def fullest(shop: Shop) -> str | None:
    """The version to train on from: the latest that shares its history with the one that a `shop` uses.

    So going back a version loses none of the orders that were uploaded since.
    """
    if not (used := shop.settings.advisor):
        return None
    secret = secret_of(advisor_folder(shop, used))
    return next(one for one in versions(shop) if secret_of(advisor_folder(shop, one)) == secret)


def folder_fingerprint(shop: Shop) -> str | None:
    """What tells the advisor in a `shop`'s own folder from any other; None if there is none."""
    folder = advisor_folder(shop, IN_FOLDER)
    if not (folder / MANIFEST).is_file():
        return None
    return shop.hashed(secret_of(folder).hex())[:8].hex()  # each training by a command draws a new secret


def choose_at_start(shop: Shop) -> None:
    """Use the advisor in a `shop`'s own folder if it is new, and the latest if the one in use is gone."""
    present, fingerprint = versions(shop), folder_fingerprint(shop)
    with shop.changing() as change:
        if fingerprint and fingerprint != change.settings.imported:
            change.settings.advisor = IN_FOLDER
            change.settings.imported = fingerprint
        elif change.settings.advisor not in present:
            change.settings.advisor = next(iter(present), None)


def activate(shop: Shop, version: str) -> None:
    """Have all the servers of a `shop` use the advisor of some `version`."""
    with shop.changing() as change:
        if version not in versions(shop):
            raise NotFoundError("There is no such advisor")
        change.settings.advisor = version


def previous(shop: Shop) -> str:
    """The version of the advisor that a `shop` trained before the one in use."""
    names, used = list(versions(shop)), shop.settings.advisor
    if used not in names[:-1]:
        raise NotReadyError("There is no earlier advisor to go back to")
    return names[names.index(used) + 1]
