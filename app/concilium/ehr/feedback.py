"""What a CDS client reports about cards, and how a card's id leads back to its prediction."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, AwareDatetime, BaseModel, Field

# A version 8 UUID, whose layout is ours to choose: it holds the 28 digits of a prediction's id.
_CARD = re.compile(r"(\w{8})-(\w{4})-8(\w{3})-8(\w{3})-(\w{10})00", re.ASCII)
_EPIC = "com.epic.cdshooks.feedback.overrideReason"
_Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]


def card_id(prediction_id: str) -> str:
    digits = prediction_id
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-8{digits[15:18]}-{digits[18:]}00"


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC)


class Reason(BaseModel):
    system: _Text = ""
    code: _Text


class EpicReason(BaseModel):
    """One that the hospital defined in Epic, instead of one that the card offered."""

    code: _Text = Field("", alias=f"{_EPIC}.reasonCategory", coerce_numbers_to_str=True)
    display: _Text = Field("", alias=f"{_EPIC}.reasonDisplay")


class OverrideReason(BaseModel):
    reason: Reason | None = None
    extension: EpicReason = Field(default_factory=EpicReason)
    user_comment: _Text | None = Field(None, alias="userComment")


class Reaction(BaseModel):
    card: str = Field(max_length=200, description="The card's `uuid`.")
    outcome: Literal["accepted", "overridden"]
    override: OverrideReason | None = Field(
        None,
        validation_alias=AliasChoices("overrideReason", "overrideReasons"),  # Epic's plural.
    )
    at: Annotated[AwareDatetime, AfterValidator(_in_utc)] = Field(alias="outcomeTimestamp")

    @property
    def prediction_id(self) -> str | None:
        match = _CARD.fullmatch(self.card.lower())
        return "".join(match.groups()) if match else None

    @property
    def reason(self) -> str | None:
        """As `system|code`. Epic's codes are a hospital's own numbers, so their words follow."""
        if self.override is None:
            return None
        offered, own = self.override.reason, self.override.extension
        if offered:
            return f"{offered.system}|{offered.code}"
        return f"{_EPIC}|{own.code} {own.display}".rstrip() if own.code or own.display else None

    @property
    def comment(self) -> str | None:
        return self.override.user_comment if self.override else None


class Reactions(BaseModel):
    feedback: list[Reaction] = Field(max_length=1000)
