"""Drawing on Matplotlib axes in points, so that text and shapes keep their proportions at any size."""

import math
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from weald.export.palette import INK

# Without these, a name such as "$ per $1,000" would be typeset as a formula, or run through LaTeX.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_HINTING = 1.03  # widens text a little on a screen


def text_width(text: str, size: float, weight: str = "normal") -> float:
    """The width of a text's longest line, in points."""
    font = FontProperties(size=size, weight=weight)
    widths = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.splitlines()]
    return _HINTING * max(widths, default=0)


def free_axes() -> Axes | None:
    """pyplot's current axes if they are ready and empty, as after `plt.figure(figsize=...)` or `plt.subplot`."""
    from matplotlib import pyplot

    if not pyplot.get_fignums() or _is_untouched(pyplot.gcf()):
        return None
    axes = pyplot.gca()
    return None if axes.has_data() or axes.texts else axes


def new_figure() -> Figure:
    """A pyplot figure whose size is ours to choose. One from a bare `plt.figure()` is used, not left blank."""
    from matplotlib import pyplot

    return pyplot.gcf() if pyplot.get_fignums() and _is_untouched(pyplot.gcf()) else pyplot.figure()


def _is_untouched(figure: Figure) -> bool:
    return not figure.axes and list(figure.get_size_inches()) == rcParams["figure.figsize"]


class Canvas(Artist):
    """Takes the axes over. It is drawn first, and then sizes the text to the room that the axes really have."""

    zorder = -1

    def __init__(self, axes: Axes, width: float, height: float, largest_scale: float = math.inf) -> None:
        super().__init__()
        self._sizes: list[tuple[Text, float]] = []
        self.on = axes
        self._width = width
        self._largest_scale = largest_scale
        axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
        axes.set_axis_off()
        axes.add_artist(self)

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> Text:
        written = self.on.text(x, y, text, size=size, **{"color": INK, "va": "center_baseline", **VERBATIM, **style})
        written.set_in_layout(False)
        self._sizes.append((written, size))
        return written

    def draw(self, renderer: Any) -> None:
        scale = min(self._largest_scale, self.on.bbox.width / renderer.points_to_pixels(self._width))
        for text, size in self._sizes:
            if text.get_fontsize() != (wanted := max(1, round(size * scale, 2))):
                text.set_fontsize(wanted)
