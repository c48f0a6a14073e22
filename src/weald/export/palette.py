"""The colours of all pictures."""

from collections.abc import Sequence

import numpy as np

from weald.arrays import Array

INK = "#1c2522"
QUIET = "#5c6863"
LINE = "#a9b3ad"
PAPER = "#ffffff"
# After Okabe and Ito, for colour-blind readers, with a lighter green and two dark colours.
CLASS_COLOURS = (
    *("#0072b2", "#e69f00", "#1fb585", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#f0e442", "#000000", "#332288", "#7a2f00"),
)
OTHER = "#b4bab7"  # shared by the classes past those
# For numbers, low to high. Lightness alone tells the order.
RAMP = ("#f6eeb4", "#8fcfb9", "#3a93bd", "#1d3f84")
_GAMMA = 2.2  # sRGB's, nearly
_LUMINANCE_OF_CHANNELS = (0.2126, 0.7152, 0.0722)  # from ITU-R BT.709
_DARKEST_FOR_INK = 0.22  # the luminance at which INK and PAPER have about the same contrast


def class_colours(shares: Array) -> list[str]:
    """A colour for each class. Where there are too many, the commonest get those of their own."""
    commonest = np.sort(np.argsort(-shares, kind="stable")[: len(CLASS_COLOURS)])
    own = dict(zip(commonest.tolist(), CLASS_COLOURS, strict=False))
    return [own.get(index, OTHER) for index in range(len(shares))]


def ramp_colour(place: float) -> str:
    """The colour of a number, at a `place` from 0 to 1 on the ramp."""
    stops = np.linspace(0, 1, len(RAMP))
    channels = np.array([_rgb(colour) for colour in RAMP]).T
    return _hex([np.interp(place, stops, channel) for channel in channels])


def tint(colour: str, strength: float) -> str:
    """The colour thinned with white."""
    return _hex([255 - (255 - channel) * strength for channel in _rgb(colour)])


def ink_on(colour: str) -> str:
    """Dark or white, whichever reads better on this colour."""
    linear = (np.array(_rgb(colour)) / 255) ** _GAMMA
    luminance = np.dot(linear, _LUMINANCE_OF_CHANNELS)
    return INK if luminance > _DARKEST_FOR_INK else PAPER


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def _hex(channels: Sequence[float]) -> str:
    return "#" + bytes(round(channel) for channel in channels).hex()
