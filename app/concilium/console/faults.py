"""A refusal, dealt out to the controls of the form that it is about."""

import re
from dataclasses import dataclass

from concilium.errors import ConciliumError

_PLAINER = {
    re.compile(r"^String should match pattern .*"): "It is not in the form that is asked for.",
    re.compile(r"^(Input|String|List|Dictionary) should"): "It should",
    re.compile(r", unable to parse [^.]*"): "",
    re.compile(r"^Field required"): "It is needed",
}


@dataclass
class FieldFault:
    place: str
    """The field or option that it names; empty if none."""
    message: str
    control: str = ""
    label: str = ""

    def is_at(self, *places: str) -> bool:
        return any(f"{self.place}.".startswith(f"{place}.") for place in places if place)


class FormFaults(list[FieldFault]):
    """Controls claim theirs as they are drawn, so a page draws its form before its summary."""

    def __init__(self, error: ConciliumError | None) -> None:
        super().__init__(map(_fault, (error.faults or [error]) if error else []))

    def at(self, *places: str) -> bool:
        """Whether any fault is at one of these fields or options, or within it."""
        return any(fault.is_at(*places) for fault in self)

    def unclaimed(self, place: str) -> bool:
        """Whether a fault at or within this field is left for a more general control."""
        return any(fault.is_at(place) and not fault.control for fault in self)

    def claim(self, control: str, label: str, known_as: str | None) -> str:
        """What to say beside a control. A fault of several controls is told at the first."""
        new = [
            fault for fault in self if not fault.control and fault.is_at(control, known_as or "")
        ]
        for fault in new:
            fault.control, fault.label = control, label
        return " ".join(dict.fromkeys(fault.message for fault in new))

    def summary(self) -> list[FieldFault]:
        """Each once. One that no control claimed is labelled with its place, if it named one."""
        return list({(fault.control, fault.message): fault for fault in self}.values())


def _fault(error: ConciliumError) -> FieldFault:
    place = error.where.get("option") or error.where.get("field") or ""
    if "column" in error.where and place in ("", "ignore", "context"):  # One control has all three.
        place = f"columns.{error.where['column']}.type"
    message = error.message.removeprefix(f"{place}: ")
    label = place if message != error.message else ""
    for pattern, plain in _PLAINER.items():
        message = pattern.sub(plain, message)
    return FieldFault(place, message[:1].upper() + message[1:], label=label)
