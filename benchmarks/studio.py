"""From a change on the studio's page to its decoded previews, in headless Chromium.

    python -m benchmarks.studio [OPTIONS OF `skymodel studio`]

No other tool does this job, so the yardstick is the limit of 300 ms.
"""

import sys
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Page

from tests.studio.support import chromium, drag, running_studio, settle

LIMIT_MS, CHANGES = 300, 12

_TIME_A_CHANGE = """([name, value]) => new Promise((resolve) => {
  const stage = document.getElementById("stage"), field = document.getElementById(name);
  const start = performance.now();
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  new MutationObserver((_, observer) => {
    if (stage.ariaBusy === "true") return;
    observer.disconnect();
    resolve(stage.classList.contains("stale") ? null : performance.now() - start);
  }).observe(stage, { attributeFilter: ["aria-busy"] });
})"""


def measure(page: Page, task: str, field: str, values: range, pause_ms: int = 50) -> None:
    times = []
    for value in values[:CHANGES]:
        page.wait_for_timeout(pause_ms)
        times.append(page.evaluate(_TIME_A_CHANGE, [field, value]))
        if times[-1] is None:
            sys.exit(page.inner_text("#problem"))
    verdict = "met" if median(times) <= LIMIT_MS else "MISSED"
    figures = f"median {median(times):.0f} ms, slowest {max(times):.0f} ms"
    print(f"{task}: {figures} (limit {LIMIT_MS} ms, {verdict})", flush=True)


def main() -> None:
    with (
        TemporaryDirectory() as folder,
        running_studio("--out", folder, *sys.argv[1:]) as (address, _),
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(address)
        settle(page, "full")
        measure(page, "exposure", "stops", range(-3, 4))
        measure(page, "sun", "azimuth", range(0, 360, 30))
        measure(page, "cover", "cover", range(100, 0, -9))
        page.fill("#cover", "50")
        page.get_by_label("Paint").check()
        drag(page, (-0.5, 0), (0.2, -0.4))
        measure(page, "seed, with painted clouds", "seed", range(1, 99))
        measure(page, "sun, while the full preview is drawn", "azimuth", range(5, 360, 30), 500)

        page.select_option("#size", "16384")
        page.click("#export")
        page.wait_for_function("() => document.getElementById('progress').value > 0", timeout=0)
        measure(page, "sun, during a 16K export", "azimuth", range(10, 360, 30))
        page.click("#cancel")
        page.wait_for_selector("text=Export cancelled")


if __name__ == "__main__":
    main()
