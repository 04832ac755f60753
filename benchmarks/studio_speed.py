"""How soon the studio opens, and how soon a control shows its picture, in headless Chromium.

    python benchmarks/studio_speed.py CKPT [--launches 5]
"""
import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from playwright.sync_api import Page, sync_playwright

# From the control's own event until the frame after its view has a new, decoded picture.
CLOCK = """([event, view]) => {
  const pictures = () => [...document.querySelectorAll(`#${view} img`)];
  const sources = () => pictures().map((picture) => picture.src).join();
  const before = sources();
  window.milliseconds = new Promise((resolve) => {
    let start;
    addEventListener(event, (first) => { start = first.timeStamp; }, {once: true, capture: true});
    const observer = new MutationObserver(async () => {
      if (sources() === before) return;
      observer.disconnect();
      await Promise.all(pictures().map((picture) => picture.decode()));
      requestAnimationFrame(() => resolve(performance.now() - start));
    });
    observer.observe(document.body, {subtree: true, childList: true, attributes: true});
  });
}"""
MOVES = 8


def timed(page: Page, event: str, view: str, action: Callable[[], None]) -> float:
    page.wait_for_timeout(400)
    page.evaluate(CLOCK, [event, view])
    action()
    return page.evaluate('window.milliseconds')


def use(page: Page, times: dict[str, list[float]]) -> None:
    for seed in range(1, MOVES + 1):
        click = page.get_by_role('button', name=f'Seed {seed}', exact=True).click
        times['Choosing a seed'].append(timed(page, 'click', 'stage', click))
    sliders = [('Browse', 'psi', 'stage'), ('Edit', 'amount', 'stage'),
               ('Vary', 'strength', 'variations')]
    for tab, name, view in sliders:
        page.get_by_role('tab', name=tab).click()
        page.wait_for_timeout(1000)
        slider = page.locator(f'#{name} input[type=range]')
        for move in range(MOVES):
            click = partial(slider.click, position=dict(x=30 + 25 * move, y=4))
            times[f'The {name} slider'].append(timed(page, 'input', view, click))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('--launches', type=int, default=5)
    args = parser.parse_args()
    times: dict[str, list[float]] = defaultdict(list)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as keep:
        browser = playwright.chromium.launch(executable_path=shutil.which('chromium'))
        command = [sys.executable, '-m', 'stransgan_mm', 'studio', args.checkpoint]
        command += ['--port', '0', '--no-browser', '--keep', keep]
        for _ in range(args.launches):
            page, start = browser.new_page(), time.monotonic()  # With an empty cache.
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    assert server.stdout is not None
                    page.goto(re.findall(r'http\S+', server.stdout.readline())[0])
                    page.wait_for_selector('#stage img')
                    times['From the command to the first picture'].append(
                        1000 * (time.monotonic() - start))
                    use(page, times)
                finally:
                    page.close()
                    server.terminate()
    for name, values in times.items():
        print(f'{name}: median {median(values):,.0f} ms, slowest {max(values):,.0f} ms '
              f'of {len(values)}')


if __name__ == '__main__':
    main()
