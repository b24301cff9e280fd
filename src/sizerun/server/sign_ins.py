"""Signing in to the workbench, and out. Links and cookies hold the count of sign-outs, so the next one ends all."""

from dataclasses import dataclass

from sizerun.server.access import Access
from sizerun.server.shop import Shop


@dataclass(frozen=True)
class SignIns:
    """Those of a `shop`, on all its servers, signed with the secrets of its `access`."""

    shop: Shop
    access: Access

    def begin(self) -> str:
        """A token for a link or a cookie."""
        return self.access.planner_token(self.shop.settings.sign_outs)

    def renewed(self, token: str) -> str | None:
        """A new token in exchange for a valid `token`; otherwise None."""
        sign_outs = self.shop.settings.sign_outs  # read once, so that a sign-out meanwhile ends the new one too
        return self.access.planner_token(sign_outs) if self.access.planner(token) == sign_outs else None

    def is_valid(self, token: str) -> bool:
        """Whether a `token` is ours, and was given since the last sign-out. A forged one costs the database nothing."""
        sign_outs = self.access.planner(token)
        return sign_outs is not None and sign_outs == self.shop.settings.sign_outs

    def end_all(self) -> None:
        """Make every link and cookie so far worthless."""
        with self.shop.changing() as change:
            change.settings.sign_outs += 1
