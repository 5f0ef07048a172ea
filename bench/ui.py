#!/usr/bin/python3
"""The web UI's pages in headless Chromium, with 10,000 runs, a million-point curve and a 5,000-file checkpoint.

The registry is that of metrics.py. Each page is loaded afresh, and figures are medians from navigation to painted data.
The browser and the server share the machine.
"""

import contextlib
import random
import statistics

from metrics import RUNS, Registry
from rig.support import describe_machine, option_parser, print_table, workspace

from harness import sha256
from harness.browser import open_browser

POINTS = 1_000_000
BATCH = 50_000
FILES = 5000

# Each page, and an element that is there only once it shows its data.
PAGES = {
    "Home": ("", ".sparkline polyline"),
    "A project of 5,000 runs, ranked by a metric": ("projects/big?sort=m.val_loss", ".sparkline polyline"),
    "Its leaderboard": ("projects/big?tab=leaderboard", "tbody tr"),
    "A run with a million points": ("runs/large/run", ".dygraph-axis-label"),
    "That run, zoomed to a tenth": ("runs/large/run?from=500000&to=600000", ".dygraph-axis-label"),
    "A run with 10,000 checkpoints": ("runs/big/long", "tbody tr"),
    "A checkpoint with 5,000 files": ("runs/large/run/checkpoints/1", "tbody tr"),
    "Storage": ("storage", "tbody tr"),
    "Admin": ("admin", ".stats"),
}
PAINTED_AT = """
const [selector, done] = arguments;
const check = () =>
  document.querySelector(selector) ? setTimeout(() => done(performance.now())) : requestAnimationFrame(check);
requestAnimationFrame(check);
"""


def add_large_run(registry):
    run = registry.run("large")
    rng = random.Random(1)
    for first in range(0, POINTS, BATCH):
        run.post("metrics", json=[{"step": step, "loss": rng.random()} for step in range(first, first + BATCH)]).ok()
    registry.put(f"/v1/uploads/large/{sha256(b'shard')}", b"shard").ok()
    files = [{"path": f"rank-{rank:04}/shard.raw", "sha256": sha256(b"shard")} for rank in range(FILES)]
    run.put("checkpoints/1", json={"files": files}).ok()


def load_ms(browser, url, selector):
    browser.driver.get("about:blank")
    browser.driver.get(url)
    elapsed = browser.driver.execute_async_script(PAINTED_AT, selector)
    assert not browser.errors()
    return elapsed


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="loads behind each median")
    options, _ = parser.parse_known_args()
    print(describe_machine())
    with workspace("disk") as folder, contextlib.ExitStack() as cleanup:
        registry = Registry(folder / "registry", RUNS)
        cleanup.callback(registry.stop)
        add_large_run(registry)
        browser = cleanup.enter_context(contextlib.closing(open_browser()))
        rows = []
        for name, (path, selector) in PAGES.items():
            times = [load_ms(browser, f"{registry.url}/ui/{path}", selector) for _ in range(options.repeats)]
            rows.append([name, f"{statistics.median(times):,.0f} ms"])
        print_table([["From navigation to painted data", "Median"], *rows])


if __name__ == "__main__":
    main()
