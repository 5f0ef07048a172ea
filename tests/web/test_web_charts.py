"""A chart shows only what happened."""

import math
import random

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from web_tools import PLOT, STEPS, drag, log, page_of, query_of

from harness import wait_until

pytestmark = pytest.mark.once

Y_LABELS = ".dygraph-axis-label-y"
# The rows and columns of the first chart that have a pixel of about that colour, as shares of its height and width.
PAINTED = """
const [variable] = arguments;
const probe = document.body.appendChild(document.createElement("i"));
probe.style.color = `var(${variable})`;
const wanted = getComputedStyle(probe).color.match(/\\d+/g);
probe.remove();
const canvas = document.querySelector(".plot canvas");
const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
const [rows, columns] = [new Set(), new Set()];
for (let at = 0; at < data.length; at += 4) {
  if (data[at + 3] < 120 || wanted.some((value, channel) => Math.abs(data[at + channel] - value) > 12)) continue;
  rows.add(Math.floor(at / 4 / width));
  columns.add((at / 4) % width);
}
return [rows.size / height, columns.size / width];
"""
TICKS = """
const [cases, done] = arguments;
import("/ui/assets/charts/axis.js").then(({ valueTicks }) => done(cases.map((item) => valueTicks(...item))));
"""


def painted(page, variable):
    page.find(PLOT)
    return page.script(PAINTED, variable)


def number(label):
    return float(label.rstrip("KMBT")) * 1000 ** (" KMBT".find(label[-1]) if label[-1].isalpha() else 0)


def labels(page):
    return [number(label) for label in wait_until(lambda: page.texts(Y_LABELS), "the axis")]


def reads(page, share, text):
    """The readout says so at that share of the chart's width."""
    page.point_at(PLOT, round((share - 0.5) * (page.find(PLOT).size["width"] - 50)) + 25)
    page.sees(text, ".readout")


def test_a_constant_is_a_flat_line_in_both_scales(page, visit, run):
    log(run, "lr", [(step, 3e-4) for step in range(1000)])
    visit(page_of(run))
    for _ in ("linear", "log"):
        rows, columns = painted(page, "--series-0")
        assert rows < 0.02 and columns > 0.9
        shown = labels(page)
        assert 3e-4 in shown and len(set(shown)) == len(shown) > 2
        page.click("Log scale")


def test_labels_differ_and_are_exact_on_any_range(page, visit):
    rng = random.Random(1)
    cases = []
    for _ in range(2000):
        log_scale = rng.random() < 0.5
        low = rng.choice([1] if log_scale else [1, -1]) * rng.uniform(1, 10) * 10.0 ** rng.randint(-30, 30)
        cases.append([[low, low + abs(low) * 10 ** rng.uniform(-11.5, 12)], log_scale, rng.choice([6, 14])])
    visit("compare")
    for ((low, high), _, most), ticks in zip(cases, page.driver.execute_async_script(TICKS, cases)):
        assert 2 <= len({tick["label"] for tick in ticks}) == len(ticks) <= most + 1, (low, high, ticks)
        for tick in ticks:
            assert number(tick["label"]) == pytest.approx(tick["v"], abs=(high - low) / 1000), (low, high)
            assert low - (high - low) / 1000 <= tick["v"] <= high + (high - low) / 1000


def test_a_narrow_range_is_labelled_and_log_scale_says_what_it_hides(page, visit, run):
    log(run, "a", [(step, 1.00001 + step * 1e-7) for step in range(200)])
    log(run, "b", [(step, step - 100) for step in range(200)])
    log(run, "c", [(step, -1 - step) for step in range(200)])
    visit(page_of(run, "?metric=a"))
    shown = labels(page)
    assert len(set(shown)) == len(shown) > 2 and min(shown) >= 1.00001 and max(shown) <= 1.00003
    visit(page_of(run, "?log=1"))
    page.lists("figcaption .badge", ["values ≤ 0 are hidden", "linear, as no value is above 0"])
    page.click("Log scale")
    page.lists("figcaption .badge", [])


def test_a_recovered_run_does_not_look_broken_and_its_rewind_shows_at_once(page, visit, run):
    run.put("attempts/first").ok()
    log(run, "val_loss", [(0, 4), (10, 3), (20, 2), (30, 7), (40, "NaN")], attempt="first")
    for step in (20, 30):
        run.save(step, attempt="first")
    visit(page_of(run))
    page.lists("figcaption .badge", ["has NaN"])
    assert painted(page, "--bad")[0] > 0

    run.put("attempts/second", json={"from": 20}).ok()
    page.lists("figcaption .badge", [])
    assert painted(page, "--bad") == [0, 0]
    reads(page, 0.5, "Rewound to step 20 by second")
    reads(page, 0.75, "first, abandoned7")

    log(run, "val_loss", [(30, 2.5)], attempt="second")
    run.save(40, attempt="second", metrics={"val_loss": 1.5})
    page.lists("figcaption b", ["1.5000"])
    page.lists(STEPS, ["40", "30", "20"])
    page.lists("tbody .badges", ["latestbest", "abandoned", ""])


def test_an_abandoned_blow_up_does_not_flatten_the_live_curve(page, visit, run):
    log(run, "loss", [(0, 3), (10, 2), (20, 1e5), (30, 1e11)], attempt="first")
    run.save(10, attempt="first")
    run.put("attempts/second").ok()
    log(run, "loss", [(20, 1.5), (30, 1)], attempt="second")
    visit(page_of(run))
    assert max(labels(page)) <= 5
    visit(page_of(run, "?y=0,2,loss&log=1"))
    assert max(labels(page)) == 2


def test_an_ordinary_resume_is_no_rewind(page, visit, run):
    run.put("attempts/first").ok()
    log(run, "loss", [(step, 1 / (step + 1)) for step in range(0, 31, 10)], attempt="first")
    run.save(20, attempt="first")
    run.put("attempts/second").ok()
    log(run, "loss", [(30, 0.03), (40, 0.02)], attempt="second")
    visit(page_of(run))
    reads(page, 0.5, "Resumed from step 20 by second")
    assert "Rewound" not in page.texts(".readout")[0]
    assert painted(page, "--warn") == [0, 0]


def test_zooming_fetches_detail_and_the_link_keeps_the_view(page, visit, run):
    log(run, "loss", [(step, 2 + math.sin(step)) for step in range(20_000)])
    visit(page_of(run))
    drag(page, 40, 0)
    zoomed = wait_until(lambda: query_of(page.url), "the range in the URL")
    assert 9000 < int(zoomed["from"]) < int(zoomed["to"]) < 11_000
    asked = "return performance.getEntriesByType('resource').map((entry) => entry.name).join(' ')"
    wait_until(lambda: f"from={zoomed['from']}&to={zoomed['to']}" in page.script(asked), "a request for the range")

    page.click("Log scale")
    page.find(".plot").send_keys("+")
    closer = query_of(page.url)
    assert int(zoomed["from"]) < int(closer["from"]) < int(closer["to"]) < int(zoomed["to"])
    page.open(page.url)
    assert page.controls("Log scale")[0].is_selected()
    reads(page, 0.5, "Step")
    step = int(page.texts(".readout strong")[0].removeprefix("Step ").replace(",", ""))
    assert int(closer["from"]) < step < int(closer["to"])
    assert float(page.texts(".readout b")[0]) == pytest.approx(2 + math.sin(step), abs=1e-3)

    page.click("Reset zoom")
    assert query_of(page.url) == {"log": "1"}


def test_a_vertical_zoom_is_in_the_link_and_the_chart_goes_on_following_the_job(page, visit, run):
    log(run, "a, b", [(step, 2 + math.sin(step)) for step in range(100)])
    visit(page_of(run))
    whole = labels(page)
    drag(page, 0, 40)
    page.sees("values zoomed")
    zoomed = labels(page)
    assert 1.5 < min(zoomed) < max(zoomed) < 2.2
    assert query_of(page.url).keys() == {"y"}

    page.open(page.url)
    assert labels(page) == zoomed
    log(run, "a, b", [(1000, 2)])
    page.sees("1K", ".dygraph-axis-label-x")
    assert labels(page) == zoomed

    page.point_at(PLOT)
    ActionChains(page.driver, duration=0).double_click().perform()
    wait_until(lambda: labels(page) == whole, "the whole range")
    page.find(PLOT).send_keys(Keys.ARROW_DOWN)
    assert max(labels(page)) <= 2
