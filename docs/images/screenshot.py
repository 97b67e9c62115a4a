"""Take the pictures of the page, on the tutorial's made-up EEG. Needs `chromium` on the PATH.

python -m docs.images.screenshot
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.server import Server
from tests.web.browser import chromium, sign_in

HERE = Path(__file__).parent
WIDTH = 1100
LOAD_PICTURES = """all => Promise.all(all.filter(img => img.checkVisibility())
    .map(img => (img.loading = "eager", img.decode())))"""


def save(page, name, first, last):
    """The page from the top of one element to the bottom of another, in few colours."""
    page.locator("#components img").evaluate_all(LOAD_PICTURES)
    page.evaluate("scrollTo(0, 0)")
    top, end = first.bounding_box()["y"], last.bounding_box()
    clip = {"x": 0, "y": top, "width": WIDTH, "height": end["y"] + end["height"] + 10 - top}
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
    few = picture.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    few.save(HERE / f"{name}.png", optimize=True)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        chromium(shutil.which("chromium")) as browser,
    ):
        file = Path(folder, "eeg.edf")
        subprocess.run([sys.executable, "examples/practice_eeg.py", file], check=True)
        server.start_service(workers=1)
        page = browser.new_page(base_url=server.url, viewport={"width": WIDTH, "height": 6000})
        page.set_default_timeout(600_000)
        sign_in(page, server.new_key("lab"))
        header, cards = page.locator("body > header"), page.locator(".component")
        page.set_input_files("#file", file)
        page.get_by_role("button", name="Factorize").click()
        cards.first.wait_for()
        page.wait_for_load_state()
        save(page, "page", header, cards.nth(1))
        save(page, "tutorial-page-components", page.locator("#components"), cards.nth(1))


if __name__ == "__main__":
    main()
