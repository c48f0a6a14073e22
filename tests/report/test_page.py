"""The report, in a real browser."""

import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import weald

from support import HEART

MARKUP = "</script><img src=x><b id=made>'\"&amp;"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a run's report, and fails the test if the page fetches anything or logs an error."""
    events, report = [], tmp_path / "report.html"

    def visit(run, **context):
        report.write_text(run.to_html(), encoding="utf-8")
        page = browser.new_page(**context)
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto(report.as_uri())
        return page

    yield visit
    assert set(events) == {report.as_uri()}
    for context in browser.contexts:
        context.close()


@pytest.fixture(scope="module")
def heart():
    return weald.baseline(HEART, test_size=0.25, max_fpr="10%", base_rate="2%")


def tally(page):
    return [int(page.inner_text(f"#{name}").replace(",", "")) for name in ("caught", "missed", "alarms")]


def test_the_controls_follow_the_training_fold_scores(visit, heart):
    page = visit(heart)
    for name in "tree", "forest":
        page.select_option("#model", name)
        selected = heart.result.final[name]
        alerts, positive = selected.out_of_fold.scores[:, 1] > selected.threshold, selected.out_of_fold.truth == 1
        expected = 2000 * alerts[positive].mean(), 2000 * (~alerts[positive]).mean(), 98_000 * alerts[~positive].mean()
        assert tally(page) == pytest.approx(expected, abs=0.51)
    page.fill("#base-rate", "10")
    page.press("#threshold", "End")
    assert tally(page) == [10_000, 0, 90_000]
    assert page.get_attribute("#marker", "transform") == "translate(100 0)"
    page.press("#threshold", "Home")
    assert tally(page) == [0, 10_000, 0]
    assert page.inner_text("#precision") == "undefined"


def test_it_reads_without_javascript_and_fits_a_phone(visit, heart):
    phone = visit(heart, viewport={"width": 360, "height": 640})
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    page = visit(heart, java_script_enabled=False)
    assert tally(page) == tally(phone)
    assert page.is_hidden("#controls")
    assert page.locator("#verdict p").count() == 3
    sections = [section.get_attribute("id") for section in page.locator("section").all()]
    assert sections == ["findings", "comparison", "alerts", "tree", "columns", "mistakes", "tuning", "reproduce"]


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
    table = pl.DataFrame(rng.random((120, 1500)), [f"{i} " + "名<" * 40 for i in range(1500)])
    run = weald.baseline(
        table.with_columns(y=pl.Series([f"{i % 30}" + "<" * 99 for i in range(120)])), plain=True, test_size=0.25
    )
    assert len(run.to_html().encode()) < 1_000_000


def test_calibration_dots_stand_where_the_figures_say(visit):
    run = weald.baseline(HEART, test_size=0.5, by="sex")
    page = visit(run, viewport={"width": 390, "height": 800})
    frame, dots = (page.locator(f"#calibration .forest {part}") for part in ("svg", ".dots"))
    box = dots.evaluate("path => { const box = path.getBBox(); return [box.x, box.y]; }")
    bins = run.metrics["models"]["forest"]["calibration"]["bins"]
    assert box == pytest.approx([100 * bins[0]["expected"], 100 - 100 * max(b["observed"] for b in bins)], abs=0.1)
    assert frame.is_visible() and page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".by tbody th").all_inner_texts() == ["female", "male"]
