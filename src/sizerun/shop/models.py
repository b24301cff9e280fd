"""The shop's advisors: the one that a command saved in its folder, and those that its jobs trained."""

from pathlib import Path

from sizerun.advisor.saving.folder import secret_of
from sizerun.errors import NotFoundError, NotReadyError
from sizerun.runtime.storage import MANIFEST
from sizerun.shop.state import Shop

IN_FOLDER = "folder"


def advisor_folder(shop: Shop, version: str) -> Path:
    return (shop.folder if version == IN_FOLDER else shop.results(version)) / "advisor"


def versions(shop: Shop) -> dict[str, float]:
    """When each was trained, the latest first."""
    manifests = {one: advisor_folder(shop, one) / MANIFEST for one in (*shop.finished("advisor"), IN_FOLDER)}
    times = {one: path.stat().st_mtime for one, path in manifests.items() if path.is_file()}
    return dict(sorted(times.items(), key=lambda pair: -pair[1]))


def adopt(shop: Shop) -> None:
    """Use the folder's own advisor if it is new, and another if the one in use is gone."""
    present = versions(shop)
    fingerprint = IN_FOLDER in present and shop.derived(secret_of(advisor_folder(shop, IN_FOLDER)).hex())[:8].hex()
    with shop.changing() as change:
        if fingerprint and fingerprint != change.settings.imported:
            change.settings.advisor, change.settings.imported = IN_FOLDER, fingerprint
        elif change.settings.advisor not in present:
            change.settings.advisor = next(iter(present), None)


def activate(shop: Shop, version: str) -> None:
    with shop.changing() as change:
        if version not in versions(shop):
            raise NotFoundError("There is no such advisor")
        change.settings.advisor = version


def previous(shop: Shop) -> str:
    """The latest that is older than the one in use."""
    names, used = list(versions(shop)), shop.settings.advisor
    if used not in names[:-1]:
        raise NotReadyError("There is no earlier advisor to go back to")
    return names[names.index(used) + 1]
