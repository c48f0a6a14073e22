"""The report, in a real browser."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import weald
from weald.report.terminal import HEIGHT

from support import HEART

DESKTOP, PHONE, A4 = {"width": 1280, "height": 800}, {"width": 390, "height": 800}, {"width": 688, "height": 1000}
LONG = "Quarterly assessment of the regional distribution centre, second pass, "
MARKUP = "</script><img src=x><b id=made>'\"&amp;"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def tab(browser):
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    return page, events


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a run's report, and fails the test if the page fetches anything or logs an error."""
    (page, events), report = tab, tmp_path / "report.html"

    def visit(run, viewport=DESKTOP, media="screen", color_scheme="light"):
        report.write_text(run.to_html(), encoding="utf-8")
        page.set_viewport_size(viewport)
        page.emulate_media(media=media, color_scheme=color_scheme)
        page.goto(report.as_uri())
        return page

    events.clear()
    yield visit
    assert set(events) == {report.as_uri()}


@pytest.fixture(scope="module")
def heart():
    return weald.baseline(HEART, folds=2, max_fpr="10%", base_rate="2%", by="sex", seed=44)  # at which the tree alerts


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    """Later negatives look like positives. Some rows lack a label or are duplicates; seven columns are constant."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("drifting") / "drifting.csv"
    day, label = np.arange(800), rng.random(800) < 0.4
    table = pl.DataFrame({"day": day, "x": rng.normal(3 * label + 2 * (day >= 640)), "noise": rng.random(800)})
    table = table.with_columns(**{f"same{i}": 1 for i in range(7)}, y=label * 1)
    table = pl.concat([table, table[10:13].with_columns(day=pl.lit(900, pl.Int64))])
    table.with_columns(y=pl.when(pl.col("day") % 40 != 1).then("y")).write_csv(path)
    return weald.baseline(path, time="day", max_fpr="5%")


@pytest.fixture(scope="module")
def classes():
    rng = np.random.default_rng(0)
    label = rng.integers(8, size=600)
    columns = {
        f"{LONG}{part} reading of the meter": rng.normal(label % (i + 3)) for i, part in enumerate(["dry", "wet"])
    }
    names = pl.Series([f"{LONG}kind {k} of the kinds that we know" for k in label])
    return weald.baseline(pl.DataFrame(columns).with_columns(kind=names), test_size=0.3, by=next(iter(columns)))


@pytest.fixture(scope="module")
def prices():
    rng = np.random.default_rng(0)
    street, longitude = rng.integers(60, size=700), 121.5 + rng.random(700) / 50
    price = 1e7 * (1 + street % 2) + 3e8 * (longitude - 121.5) + rng.normal(0, 1e6, 700)
    return weald.baseline(
        pl.DataFrame({"street": [f"road{k}." for k in street], "longitude": longitude, "price": price}), folds=2
    )


def tally(page):
    return [int(page.inner_text(f"#{name}").replace(",", "")) for name in ("caught", "missed", "alarms")]


def test_a_broken_budget_and_the_caveats_are_on_the_first_screen(visit, drifting):
    page = visit(drifting)
    assert "breaks the 5% budget" in page.inner_text("#verdict p")
    assert re.search(r"(?s)the forest \(.*break the 5% budget.*have shifted\. x ", page.inner_text("#caveats"))
    assert "forest, over budget" in page.inner_text("header .ranges")
    box = page.locator("#caveats").bounding_box()
    assert box["y"] + box["height"] < 800 and len(str(drifting).splitlines()) <= HEIGHT


def test_noise_within_a_budget_is_no_better_than_chance(visit):
    rng = np.random.default_rng(0)
    run = weald.baseline(
        pl.DataFrame(rng.random((800, 3))).with_columns(y=rng.random(800) < 0.5), test_size=0.5, max_fpr=0.2
    )
    page = visit(run)
    assert run.metrics["models"]["forest"]["intervals"]["recall"][0] > 0.05
    assert "no better than chance" in page.inner_text("#verdict p") and "no better than chance" in " ".join(
        str(run).split()
    )
    assert page.locator("header .ranges .row").first.inner_text().split() == ["chance", "20.0%"]


def test_the_card_gives_the_figures_of_the_findings_and_the_comparison(visit, heart, drifting):
    page = visit(heart)
    assert f"{page.inner_text('#precision')} ({page.inner_text('#range')}) of the" in page.inner_text("#findings")
    page = visit(drifting)
    for name in drifting.result.models:
        page.select_option("#model", name)
        row = page.locator("#comparison .scores tr", has=page.locator(f"th:text-is('{name}')"))
        assert page.inner_text("#precision") == row.locator("[data-label=Precision]").inner_text().split()[0]


def test_a_threshold_from_the_slider_gives_what_the_card_says(visit, drifting):
    page, rows = visit(drifting), drifting.predictions
    page.select_option("#model", "refined")
    page.fill("#base-rate", "10")
    for _ in range(5):
        page.press("#threshold", "ArrowLeft")
    alerts = rows["refined_p_1"] > float(page.inner_text("#option").removeprefix("--threshold "))
    recall, rate = (alerts.filter(rows["actual"] == label).mean() for label in (1, 0))
    assert tally(page) == pytest.approx([10_000 * recall, 10_000 * (1 - recall), 90_000 * rate], abs=0.51)
    page.press("#threshold", "End")
    assert tally(page) == [10_000, 0, 90_000]
    assert page.get_attribute("#marker", "transform") == "translate(100 0)"
    page.press("#threshold", "Home")
    assert tally(page) == [0, 10_000, 0] and page.inner_text("#precision") == "undefined"


def test_controls_and_figures_agree_after_back_and_a_bad_base_rate_is_told(visit, heart):
    def state():
        return [page.input_value(f"#{name}") for name in ("model", "base-rate", "threshold")], tally(page)

    page = visit(heart)
    at_first = state()
    for bad in "150", "-1", "0", "":
        page.fill("#base-rate", bad)
        assert page.is_visible("#bad-rate") and "%" not in page.inner_text("#precision")
    page.fill("#base-rate", "30")
    page.select_option("#model", "tree")
    page.press("#threshold", "End")
    assert page.is_hidden("#bad-rate")
    changed = state()
    page.goto("about:blank")
    page.go_back()
    assert state() in (at_first, changed)


def test_it_reads_without_javascript(visit, heart, browser):
    live = visit(heart)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(live.url)
        assert page.inner_text(".tally") == live.inner_text(".tally")
        assert page.is_hidden("#controls") and page.locator("#verdict p").count() == 3
        sections = " ".join(section.get_attribute("id") for section in page.locator("section[id]").all())
        assert sections == "findings comparison calibration alerts rules tree columns mistakes tuning reproduce"
        assert re.search("(?s)Promised:.*Only expected:", page.inner_text("#rules"))


def test_a_set_of_labels_opens_and_prints_open(visit, prices, tmp_path):
    def streets(text):
        return len(set(re.findall(r"road\d+\.", text)))

    page = visit(prices)
    first = page.locator(".condition").first
    count = int(first.locator("summary").inner_text().removesuffix(" more"))
    before = streets(first.inner_text())
    first.locator("summary").click()
    assert streets(first.inner_text()) == before + count == 30
    assert streets(visit(prices, media="print").locator(".condition").first.inner_text()) == 30
    if shutil.which("pdftotext"):
        printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(format="A4"), capture_output=True, check=True)
        assert streets(printed.stdout.decode().split("The tree\nRead")[1].split("The same tree")[0]) == 60


def test_long_names_keep_the_part_that_differs(visit, classes):
    page = visit(classes)
    for labels, count in (
        (".importances .row:not(.axis) .label", 2),
        (".classes:visible tbody th", 8),
        ("#tree .legend span", 8),
    ):
        assert len(set(page.locator(labels).all_inner_texts())) == count
    assert "dry reading" in page.inner_text("#tree") and "wet reading" in page.inner_text("#tree")
    assert len(set(re.findall(r"… ?kind (\d)", str(classes)))) >= 5 and len(str(classes).splitlines()) <= HEIGHT


def test_bins_differ_and_every_chart_has_its_axis(visit, prices, heart):
    bins = visit(prices).locator(".histogram", has_text="longitude").locator(".row:not(.axis) .label").all_inner_texts()
    ends = [end for label in bins for end in label.split(" to ")]
    assert len(set(ends)) == len(ends) == 16
    for run in prices, heart:
        charts = "[...document.querySelectorAll('.ranges, .plot')]"
        ticks = visit(run).evaluate(
            f"{charts}.map(c => [...c.querySelectorAll('.axis .track span, .x')].map(t => t.innerText))"
        )
        assert len(ticks) > 5 and all(len(set(labels)) == len(labels) > 1 for labels in ticks)


def test_what_was_left_out_is_listed_with_its_lines_and_its_undo(visit, drifting):
    text = " ".join(visit(drifting, media="print").inner_text("#findings").split())
    unlabelled = [str(line) for line in range(3, 800, 40)]
    assert (
        re.findall(r"\d+", re.search(r"set aside\. Lines of drifting.csv:(.*?) Undo by filling", text)[1]) == unlabelled
    )
    assert "Lines of drifting.csv: 12-14. Undo with --plain" in text
    assert "--keep " + ",".join(f"same{i}" for i in range(7)) in text and "--keep day" in text
    assert [rows["lines"] for rows in drifting.metrics["left_out_rows"]] == [",".join(unlabelled), "12-14"]


def test_after_cross_validation_leaves_count_the_final_trees_training_rows(visit, heart, prices):
    counts = visit(heart).locator("#tree .count").all_inner_texts()
    right, rows = np.array(
        [re.fullmatch(r"(\d+) of (\d+) right in training", text).groups() for text in counts], int
    ).sum(0)
    table = weald.read_table(HEART)
    assert (right, rows) == (np.sum(heart.tree.predict(table) == table["disease"].to_numpy()), 303)
    assert all(
        re.fullmatch(r"\d+ training rows", text) for text in visit(prices).locator("#tree .count").all_inner_texts()
    )
    assert re.search("Predicts +Training", str(prices))


FAULTS = """() => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), boxes = [], faults = [];
  for (let node; (node = walker.nextNode()); ) {
    const range = new Range(), text = node.data.trim().slice(0, 30);
    range.selectNode(node);
    for (const box of text ? range.getClientRects() : []) {
      if (parseFloat(getComputedStyle(node.parentNode).fontSize) < least) faults.push(`tiny: ${text}`);
      if (box.left < 0 || box.right > innerWidth + 0.5) faults.push(`outside: ${text}`);
      boxes.push([box, text]);
    }
  }
  boxes.sort(([a], [b]) => a.top - b.top).forEach(([a, text], i) => {
    for (let j = i + 1; j < boxes.length && boxes[j][0].top < a.bottom - a.height / 4; j++) {
      const [b, other] = boxes[j];
      if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1) faults.push(`overlap: ${text} | ${other}`);
    }
  });
  return faults;
}"""


@pytest.mark.parametrize("name", ["classes", "prices", "heart"])
def test_nothing_overlaps_spills_or_is_tiny(visit, request, name):
    run = request.getfixturevalue(name)
    for viewport, media, least in (DESKTOP, "screen", 12), (PHONE, "screen", 12), (A4, "print", 10.5):
        assert visit(run, viewport, media).evaluate(FAULTS.replace("least", str(least))) == []


def test_the_dark_theme_is_for_screens(visit, heart):
    def lightness(media, scheme):
        colours = "root => [getComputedStyle(root).backgroundColor, getComputedStyle(root).color]"
        found = visit(heart, media=media, color_scheme=scheme).locator("html").evaluate(colours)
        return [np.mean(list(map(int, re.findall(r"\d+", colour)))) for colour in found]

    paper, ink = lightness("screen", "dark")
    assert paper < 40 and ink > 200
    assert lightness("print", "dark") == lightness("screen", "light")


def test_mistakes_point_at_their_lines(visit, heart):
    lines, rows = HEART.read_text().splitlines(), visit(heart).locator("#mistakes tbody tr").all()
    assert rows
    for row in rows:
        file, line, truth, said, *_ = row.locator("td").all_inner_texts()
        assert file == "heart.csv" and lines[int(line) - 1].split(",")[-1] == truth != said


def test_markup_in_names_and_labels_stays_text(visit):
    table = pl.read_csv(HEART).with_columns(pl.col("thal", "disease").cast(pl.String) + MARKUP, leak="disease")
    page = visit(weald.baseline(table.rename(lambda name: name + MARKUP), "disease" + MARKUP, test_size=0.25))
    assert page.locator("img, #made").count() == 0
    for part in "h1", "#verdict", "#findings", "#comparison", "#tree", "#columns", "#mistakes":
        assert MARKUP in page.inner_text(part)
    assert page.is_visible("#controls")


def test_a_wide_table_with_many_classes_stays_under_a_megabyte():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.random((60, 1500)), [f"{i} " + "名<" * 40 for i in range(1500)])
    run = weald.baseline(
        table.with_columns(y=pl.Series([f"{i % 30}" + "<" * 99 for i in range(60)])), plain=True, test_size=0.5
    )
    assert len(run.to_html().encode()) < 1_000_000


def test_calibration_dots_stand_where_the_figures_say(visit, heart):
    run, page = heart, visit(heart, PHONE)
    frame, dots = (page.locator(f"#calibration .forest {part}") for part in ("svg", ".dots"))
    box = dots.evaluate("path => { const box = path.getBBox(); return [box.x, box.y]; }")
    bins = run.metrics["models"]["forest"]["calibration"]["bins"]
    assert box == pytest.approx([100 * bins[0]["expected"], 100 - 100 * max(b["observed"] for b in bins)], abs=0.1)
    assert frame.is_visible() and page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".by tbody th").all_inner_texts() == ["female", "male"]


def test_a_chart_is_saved_as_an_svg_with_its_text_and_lines(visit, heart, tmp_path):
    page = visit(heart)
    with page.expect_download() as download:
        page.locator("#alerts .save").click()
    download.value.save_as(tmp_path / "chart.svg")
    svg = ElementTree.parse(tmp_path / "chart.svg").getroot()
    texts = [text.text for text in svg.findall("{*}text")]
    assert "Recall" in texts and "100%" in texts and "Save as SVG" not in texts
    assert len(svg.findall("{*}path")) >= 4


def test_terms_and_missing_values_are_explained_and_mistakes_are_the_answers(visit, heart):
    page = visit(heart, viewport={"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert all(term in page.inner_text("#terms") for term in ("AUC", "Held out", "Leak"))
    assert "† A missing value takes this branch" in page.inner_text("#tree")
    scored = heart.metrics["models"][heart.metrics["answer"]]
    assert f"got {scored['false_positives'] + scored['false_negatives']} held-out rows wrong" in page.inner_text(
        "#mistakes"
    )
    assert page.evaluate("[document.querySelector('#base-rate').min, document.querySelector('#base-rate').max]") == [
        "0",
        "100",
    ]
