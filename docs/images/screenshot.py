"""Take the screenshot of the page, on a simulated recording. Needs `chromium` on the PATH.

python -m docs.images.screenshot
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import minvol
from tests.support.server import Server
from tests.web.browser import chromium, sign_in

CHANNELS = "Fp1,Fp2,C3,C4,O1"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        chromium(shutil.which("chromium")) as browser,
    ):
        file = Path(folder, "simulated-eeg.csv")
        X = minvol.simulate(k=5, n=2000, p=0.1).X
        np.savetxt(file, X.T, delimiter=",", header=CHANNELS, comments="")
        server.start_serve(workers=1)
        page = browser.new_page(base_url=server.url, viewport={"width": 1150, "height": 800})
        sign_in(page, server.new_key("lab"))
        page.set_input_files("#file", file)
        page.select_option("#layout", "rows")
        page.get_by_role("button", name="Factorize").click()
        page.locator(".verdict").wait_for()
        page.wait_for_load_state()
        plot = page.locator("figure").first.bounding_box()
        top = {"x": 0, "y": 0, "width": 1150, "height": plot["y"] + plot["height"] + 12}
        page.screenshot(path=Path(__file__).with_name("page.png"), full_page=True, clip=top)


if __name__ == "__main__":
    main()
