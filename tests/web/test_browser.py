"""The page in a real Chromium, against a real server."""

import http.server
import re
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import minvol
from tests.support.programs import require_program
from tests.web.browser import chromium, sign_in

expect.set_options(timeout=30_000)

TRUTH = minvol.simulate(4, 600)
NAMES = ["Fp1", "<img src=x onerror=alert(1)>", "C3" * 60, "EOG" * 40]
CSV = "\n".join(",".join(map(str, row)) for row in [NAMES, *TRUTH.X.T])


@pytest.fixture(scope="module")
def browser():
    with chromium(require_program("chromium")) as browser:
        yield browser


@pytest.fixture
def key(server):
    """Of a new user, whose jobs go afterwards: the server is shared, and some sweeps are long."""
    key = server.new_key()
    yield key
    api = server.client(key)
    for job in api.get("/v1/jobs").json()["jobs"]:
        api.delete(job["links"]["self"])


@pytest.fixture
def page(browser, server, key):
    """Signed in. No test may raise a script error or a dialog, leave the server or leak the key."""
    faults, addresses = [], []
    with browser.new_context(base_url=server.url) as context:
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.on("console", lambda note: "Security Policy" in note.text and faults.append(note))
        page.on("request", lambda request: addresses.append(request.url))
        sign_in(page, key)
        yield page
        assert key not in str(context.cookies())
    assert not faults
    assert all(url.startswith(f"{server.url}/") and key not in url for url in addresses)


def choose(page, name, text):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def press(page, name):
    page.get_by_role("button", name=name).click()


def fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    return page.evaluate("document.documentElement.scrollWidth") <= 320


def test_sign_in_upload_meet_a_bad_files_message_see_the_result_and_download_it(page):
    choose(page, "gaps.csv", "1,5,3,9,5,6\n2,NaN,1,0,7,3")
    press(page, "Factorize")
    expect(page.locator("#missing-error")).to_be_visible()
    expect(page.locator("#missing")).to_be_focused()
    expect(page.locator("#missing")).to_have_accessible_description(re.compile("missing=drop"))

    choose(page, "<b>rest 1.csv", CSV)
    press(page, "Factorize")
    expect(page.locator("#layout-error")).to_contain_text("layout=rows")
    assert fits_a_phone(page)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.get_by_label("Samples are").select_option("rows")
    press(page, "Factorize")  # the file is still chosen

    verdict = page.locator("main section").first
    expect(verdict).to_contain_text("The data pins every component down")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>rest 1.csv")
    expect(page.locator("tbody .tag")).to_have_text(["exact"] * 4)
    strongest = {NAMES[channel] for channel in np.abs(TRUTH.A).argmax(axis=0)}
    assert NAMES[1] in strongest == set(page.locator("tbody td:nth-child(3)").all_inner_texts())
    page.wait_for_load_state()
    for part in page.locator(".scroll, pre").all():  # long names hide no figure
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")
    widths = page.locator("figure img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert len(widths) == 4
    assert all(widths)
    assert fits_a_phone(page)

    with page.expect_download() as download:
        page.get_by_role("link", name="Everything for NumPy").click()
    assert download.value.suggested_filename.endswith(".npz")
    assert minvol.recovery_error(TRUTH.A, np.load(download.value.path())["A"]) < 1e-9


def test_a_dropped_file_is_taken_and_a_bad_one_is_explained_beside_it(page):
    dropped = page.evaluate_handle(
        """() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["1,2,3,4\\n5,6"], "ragged.csv"));
            return transfer;
        }"""
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": dropped})
    press(page, "Factorize")
    expect(page.locator(".drop").get_by_role("alert")).to_contain_text(re.compile("line 2", re.I))


def test_a_simulation_by_keyboard_alone(page):
    def tab_to(target):
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("Tab never got there")

    tab_to(page.get_by_role("link", name="Simulate"))
    page.keyboard.press("Enter")
    page.wait_for_url("**/simulation")
    tab_to(page.locator("#n"))
    page.keyboard.type("7\n")
    expect(page.locator("#n-error")).to_contain_text("Raise n")
    expect(page.locator("#n")).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.type("900\n")
    expect(page.locator(".verdict")).to_contain_text("The true A was recovered")


def test_a_sweep_shows_progress_and_is_cancelled_and_deleted_from_the_list(page):
    page.goto("/ui/sweep")
    for name, text in {"k": "4", "n": "200, 201, ..., 700", "p": "0.3", "trials": "50"}.items():
        page.fill(f"#{name}", text)
    page.get_by_role("button", name="Run the sweep").dblclick(delay=50)  # and yet one job
    before = page.locator("#progress progress").get_attribute("value")
    page.get_by_role("button", name="Cancel").focus()
    expect(page.locator("#progress progress")).not_to_have_attribute("value", before)
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()

    page.get_by_role("link", name="Jobs").click()
    press(page, "Cancel Sweep: 501 cells")
    expect(page.locator(".tag")).to_have_text("cancelled")
    assert fits_a_phone(page)
    page.get_by_role("link", name="Delete").click()
    press(page, "Delete")
    expect(page.locator("main")).to_contain_text("No jobs here")


def test_the_page_turns_into_the_outcome_when_the_job_ends(page, server, key):
    api = server.client(key)
    job = api.post("/v1/sweeps", json={"k": 4, "trials": 500}).json()
    page.goto(f"/ui/jobs/{job['id']}")
    expect(page.locator("#progress")).to_be_visible()
    api.post(job["links"]["cancel"])
    expect(page.get_by_role("heading", name="The job was cancelled")).to_be_visible()


def test_everything_works_without_script(browser, server, key):
    with browser.new_context(base_url=server.url, java_script_enabled=False) as context:
        page = context.new_page()
        sign_in(page, key)
        choose(page, "rest.csv", CSV)
        page.select_option("#layout", "rows")
        press(page, "Factorize")
        expect(page.locator(".verdict")).to_contain_text("The data pins every component down")


def test_a_form_on_another_port_cannot_use_the_cookie(page, server, key):
    api = server.client(key)
    job = api.run("/v1/simulations", json={"k": 3, "n": 100})
    form = f'<form method=post action="{server.url}/ui/jobs/{job["id"]}/delete"><button>Go'

    class OtherSite(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{form}".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            tab = page.context.new_page()
            tab.goto(f"http://127.0.0.1:{other.server_port}/")
            press(tab, "Go")
            expect(tab.locator("main")).to_contain_text("not sent from minvol's own page")
        finally:
            other.shutdown()
    assert api.job(job)["state"] == "succeeded"
