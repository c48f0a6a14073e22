"""Draw docs/images/speed.png from the first table in docs/performance.md: `python -m benchmarks.chart`."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"
TITLES = ["Full tree", "Forest", "Extra trees"]
TICKS = [1, 2, 5, 10, 20, 50]


def ratios(page: str, title: str) -> dict[str, tuple[float, ...]]:
    """By table: how many times as fast as scikit-learn, and as the fastest peer."""
    lines = page[page.index("| Table |") :].split("\n\n")[0].replace("*", "").splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:]] for line in lines)
    return {row[0]: tuple(map(float, row[headings.index(title)].split("/"))) for row in rows}


def main() -> None:
    page, figure = (DOCS / "performance.md").read_text(encoding="utf-8"), Figure((10, 4.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, 3, sharey=True), TITLES, strict=True):
        table = ratios(page, title)
        reference, fastest = zip(*table.values(), strict=True)
        axes.hlines(list(table), 1, reference, color="0.85", linewidth=2, zorder=1)
        axes.scatter(reference, list(table), s=60, color="#0072B2", label="against scikit-learn")
        axes.scatter(fastest, list(table), s=22, marker="D", color="#E69F00", label="against the fastest peer")
        axes.axvline(1, color="0.3", linewidth=1)
        axes.set(title=title, xscale="log", xlim=(0.9, 80), ylim=(len(table) - 0.4, -0.6))
        axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
        axes.tick_params(which="both", length=0)
        axes.grid(axis="x", color="0.93")
        axes.set_axisbelow(True)
        axes.spines[:].set_visible(False)
    figure.axes[0].get_yticklabels()[-1].set_fontweight("bold")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle("How many times as fast weald fits, on two threads", fontweight="bold")
    figure.savefig(DOCS / "images/speed.png", dpi=130)


if __name__ == "__main__":
    main()
