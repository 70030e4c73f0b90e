"""Opens a page from a local file in headless Chromium, which can resolve no host."""

import html
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-extensions", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1280,900", "--enable-logging=stderr"]
CHROMIUM = shutil.which("chromium")

DRIVER = """<script>
const one = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent.replaceAll("\\u00a0", " "));
const press = (label) => [...document.querySelectorAll("button")].find((button) => button.textContent === label).click();
const plotted = (selector) => Chart.getChart(one(`${selector} canvas`)).data.datasets.map((set) => set.data);
/** The tip that shows with the pointer at a place in an element. */
function tipAt(element, x, y) {
  const box = element.getBoundingClientRect();
  element.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + x, clientY: box.top + y }));
  return one("#tip").textContent;
}
const found = {
  readyMs: Number(document.body.dataset.readyMs),
  cards: [...document.querySelectorAll("section")].map(({ id }) => id),
  tags: [...new Set([...document.querySelectorAll("*")].map(({ localName }) => localName))],
  scripts: document.scripts.length,
  title: document.title,
  ...(() => { SCRIPT })(),
};
document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: JSON.stringify(found) }));
console.log("driven");
</script></body>"""


def visit(page: Path | str, script: str = "") -> dict:
    """Runs a function's body in the loaded page, and gives the object that it returns, with some facts of the page.

    Anything on the console, such as an error or a request that the page's policy blocked, is a failure.
    """
    before, _, after = Path(page).read_text().rpartition("</body>")
    with tempfile.TemporaryDirectory() as folder:
        driven = Path(folder, "driven.html")
        driven.write_text(before + DRIVER.replace("SCRIPT", script) + after)
        done = subprocess.run([CHROMIUM, *FLAGS, f"--user-data-dir={folder}/profile", "--dump-dom", driven.as_uri()],
                              capture_output=True, text=True, timeout=120)
    console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
    assert len(console) == 1 and '"driven"' in console[0], console or done.stderr
    return json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout, re.DOTALL)[1]))
