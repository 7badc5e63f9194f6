"""How a picture's pixels become a model's values: (pixel - mean) * scale, as in TI's configs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from tidlcheck.errors import UsageError

if TYPE_CHECKING:
    from tidlcheck.portable.pictures import Fit

Resize = Literal["stretch", "crop", "letterbox"]
RANDOM_INPUTS = "random"  # what --inputs takes for noise
WHITE = 255
_LARGEST_SCALE = 4
_USUAL_DEVIATIONS = (0.1, 0.4)  # of pictures whose values run from 0 to 1


@dataclass(frozen=True)
class Preprocessing:
    mean: tuple[float, ...] = ()  # red first, whatever order the model takes
    scale: tuple[float, ...] = ()
    bgr: bool = False
    is_typed: bool = False  # not just the default of a config, so it must be used
    white: float | None = None  # in pictures of more than 8 bits, if the user states it
    resize: str = "stretch"
    details: tuple[tuple[str, Any], ...] = ()  # of a TI config's crop or letterbox: fields of `Fit`
    is_derived: bool = False  # from the model's own numbers, so it holds no slip
    is_on_command_line: bool = False  # so that it is a mistake beside arrays

    @property
    def fit(self) -> "Fit":
        from tidlcheck.portable.pictures import Fit  # it imports numpy and Pillow

        return Fit(self.resize, **dict(self.details))

    def with_said(self, said: Mapping[str, Any]) -> "Preprocessing":
        """With what the user has said in the settings or in flags, by the names of these fields."""
        own = {
            name: said[name] for name in ("mean", "scale", "bgr", "white", "resize") if name in said
        }
        is_typed = self.is_typed or "mean" in own or "scale" in own
        details = self.details if own.get("resize", self.resize) == self.resize else ()
        return replace(self, **own, is_typed=is_typed, details=details)

    @property
    def normalises(self) -> bool:
        return bool(self.mean or self.scale)

    def refuse_slips(self) -> None:
        """Refuses PyTorch's mean and std, which are for values from 0 to 1, as a mean and a scale."""
        low, high = _USUAL_DEVIATIONS
        has_unit_mean = bool(self.mean) and 0 < max(self.mean) <= 1
        has_unit_deviation = bool(self.scale) and all(
            low <= number <= high and math.log2(number) % 1 for number in self.scale
        )
        has_unit_deviation |= (set(self.mean), set(self.scale)) == ({WHITE / 2}, {0.5})
        if 0 in self.scale:
            raise UsageError("a --scale of 0 leaves nothing of the picture")
        if has_unit_mean:
            scale = f" --scale {_inverses(self.scale, WHITE)}" if self.scale else ""
            raise UsageError(
                f"--mean is in pixel values, 0 to {WHITE}, and --scale multiplies: for PyTorch's mean "
                f"and std, give --mean {joined([WHITE * m for m in self.mean], 5)}{scale}"
            )
        if has_unit_deviation or max(self.scale, default=0) > _LARGEST_SCALE:
            raise UsageError(
                f"--scale multiplies pixels of 0 to {WHITE}, and {joined(self.scale)} looks like a "
                f"standard deviation: give --scale {_inverses(self.scale, WHITE if has_unit_deviation else 1)}"
            )


def joined(numbers: Sequence[float], digits: int = 9) -> str:
    return ",".join(f"{number:.{digits}g}" for number in numbers)


def _inverses(numbers: Sequence[float], unit: int) -> str:
    return joined([1 / (unit * number) for number in numbers], 5)


def numbers_in(text: str, what: str) -> tuple[float, ...]:
    complaint = UsageError(f"{what} takes one number, or one for each channel, not {text!r}")
    try:
        numbers = tuple(map(float, text.strip("[]() ").replace(",", " ").split()))
    except ValueError:
        raise complaint from None
    if not all(map(math.isfinite, numbers)):
        raise complaint
    return numbers
