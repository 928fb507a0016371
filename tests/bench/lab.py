"""Frames a second while the lab trains 2-16-16-1 on 200 rows: python tests/bench/lab.py

It needs chromium on the PATH. "Longest wait" is the longest time for which a click would have had
to wait, and the idle page in the same run gives the browser's own ceiling.
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import tinygrad_edu as tg

MEASURE = """async (train) => {
    if (train) $("train").click();
    const times = [performance.now()];
    while (times.at(-1) - times[0] < 4000) {
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
    }
    const gaps = times.slice(1).map((time, i) => time - times[i]);
    const epochs = train ? run.frames.at(-1).epoch : 0;
    seek(state.frame);
    return [1000 / mean(gaps), Math.max(...gaps), (1000 * epochs) / sum(gaps)];
}"""
CASES = {
    "idle": (False, 1280, 720),
    "training, 1280×720": (True, 1280, 720),
    "training, every panel in sight": (True, 1280, 1500),
    "training, 360×640": (True, 360, 640),
}

model = tg.MLP(2, [16, 16, 1], activation="tanh", seed=0)
made = tg.lab(model, *tg.toy_data("moons", 200), "logistic", epochs=1)
with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    url = made.save_as(Path(scratch, "lab.html")).as_uri()
    print("| page | frames a second | longest wait, ms | epochs a second |")
    print("| --- | --: | --: | --: |")
    for name, (train, width, height) in CASES.items():
        page = browser.new_page(viewport={"width": width, "height": height})
        page.goto(f"{url}#epochs=100000")
        frames, wait, epochs = page.evaluate(MEASURE, train)
        print(f"| {name} | {frames:.0f} | {wait:.0f} | {epochs:.0f} |")
        page.close()
