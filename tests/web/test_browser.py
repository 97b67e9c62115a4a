"""The page in a real Chromium, against a real server."""

import http.server
import os
import re
import threading

import mne
import numpy as np
import pytest
from playwright.sync_api import expect

import minvol
from tests.support.programs import require_program
from tests.support.server import npy
from tests.web.browser import chromium, sign_in
from tests.web.eeg import made_up_eeg
from tests.web.graded import graded_job

expect.set_options(timeout=30_000)

TRUTH = minvol.simulate(4, 600)
NAMES = ["Fp1", "<img src=x onerror=alert(1)>", "C3" * 60, "POz" * 40]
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


@pytest.fixture(scope="module")
def tab(browser, server):
    """One for all the tests, since each new one starts a process. With its faults and requests."""
    faults, addresses = [], []
    with browser.new_context(base_url=server.url) as context:
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.on("console", lambda note: "Security Policy" in note.text and faults.append(note))
        page.on("request", lambda request: addresses.append(request.url))
        yield page, faults, addresses


def without_plots(page):
    """They are most of what a result costs. A test that looks at some calls `unroute_all`."""
    page.route("**/plots/**", lambda route: route.abort())


@pytest.fixture
def page(tab, server, key):
    """Signed in. No test may raise a script error or a dialog, leave the server or leak the key."""
    page, faults, addresses = tab
    faults.clear()
    addresses.clear()
    page.context.set_offline(False)
    page.set_viewport_size({"width": 1280, "height": 720})
    without_plots(page)
    page.request.post("/ui/sign-in", form={"key": key}, headers={"Origin": server.url})
    page.goto("/")
    yield page
    page.unroute_all()
    assert key not in str(page.context.cookies())
    assert not faults
    assert all(re.match(f"(blob:)?{server.url}/", url) and key not in url for url in addresses)


def choose(page, name, text):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def press(page, name):
    page.get_by_role("button", name=name).click()


def fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    return page.evaluate("document.documentElement.scrollWidth") <= 320


def shown(picture):
    """Its address, once it has loaded."""
    picture.scroll_into_view_if_needed()
    return picture.evaluate("async img => (await img.decode(), img.currentSrc)")


def drop(page, files):
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const name in files) transfer.items.add(new File([files[name]], name));
            return transfer;
        }""",
        files,
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": transfer})


def test_an_edf_comes_back_without_its_blink_as_an_edf_that_mne_opens(page, tmp_path):
    page.unroute_all()
    recording, blink = made_up_eeg()
    recording.export(tmp_path / "rest.edf", verbose="error")
    page.set_input_files("#file", tmp_path / "rest.edf")
    press(page, "Factorize")
    card = page.locator(".component", has_text=re.compile(r"Strongest in\s*Fp"))
    shown(card.get_by_alt_text("The atom and the spectrum"))
    download_button = page.get_by_role("button", name="Download")
    expect(download_button).to_be_hidden()

    course = card.get_by_alt_text("The time course")
    shown(course)
    box = course.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.up()
    expect(course).to_have_attribute("src", re.compile(r"start=[45]\.\d+&stop=10\.0"))
    card.get_by_role("checkbox").check()
    press(page, "Before and after")
    assert re.search(r"removal.*components=\d.*stop=10", shown(page.locator("#removal img")))
    page.reload()  # the address holds the ticks and the range
    expect(card.get_by_role("checkbox")).to_be_checked()

    with page.expect_download() as download:
        download_button.click()
    assert download.value.suggested_filename == "rest-cleaned.edf"
    expect(page.get_by_role("status")).to_contain_text("Saved as rest-cleaned.edf.")
    download.value.save_as(tmp_path / "cleaned.edf")
    cleaned = mne.io.read_raw_edf(tmp_path / "cleaned.edf", verbose="error")
    assert (cleaned.ch_names, cleaned.info["sfreq"]) == (recording.ch_names, 100)
    assert list(cleaned.annotations.description) == ["eyes open"]
    wrong = cleaned.get_data() - (recording.get_data() - blink)
    assert np.linalg.norm(wrong - wrong.mean(axis=1)[:, None]) < 0.05 * np.linalg.norm(blink)


def test_sign_in_upload_meet_a_bad_files_message_see_the_result_and_download_it(page, key):
    page.route("**/plots/tiles.*", lambda route: route.continue_())
    press(page, "Sign out")
    page.get_by_label("Your key").wait_for()
    sign_in(page, key)
    choose(page, "gaps.csv", "1,5,3,9,5,6\n2,NaN,1,0,7,3")
    press(page, "Factorize")
    expect(page.locator("#missing-error")).to_be_visible()
    expect(page.locator("#missing")).to_be_focused()
    expect(page.locator("#missing")).to_have_accessible_description(re.compile("“drop” for"))

    choose(page, "<b>rest 1.csv", CSV)
    expect(page.locator("#missing-error")).to_have_count(0)
    page.fill("#rank", "4")
    press(page, "Factorize")
    expect(page.locator("#layout-error")).to_contain_text("“rows” for “Samples are”")
    assert fits_a_phone(page)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.get_by_label("Samples are").select_option("rows")
    press(page, "Factorize")  # the file is still chosen

    verdict = page.locator("main section").first
    expect(verdict).to_contain_text("The data pins every component down")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>rest 1.csv")
    expect(page.locator(".component .tag")).to_have_text(["exact"] * 4)
    expect(page.locator("#components")).to_contain_text(NAMES[1])
    assert fits_a_phone(page)
    plot = page.locator("figure img").first
    assert "width=310" in shown(plot)
    assert plot.bounding_box()["width"] > 260  # so its words are not shrunk much

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.inner_text("#curl")

    with page.expect_download() as download:
        page.get_by_role("link", name="Everything for NumPy").click()
    assert download.value.suggested_filename.endswith("rest 1-result.npz")
    assert minvol.recovery_error(TRUTH.A, np.load(download.value.path())["A"]) < 1e-9


def test_a_dropped_file_is_taken_and_a_bad_one_is_explained_beside_it(page):
    alert = page.locator(".drop").get_by_role("alert")
    drop(page, {"one.csv": CSV, "two.csv": CSV})
    expect(alert).to_contain_text("one file at a time")
    expect(page.locator("#file")).to_have_value("")
    drop(page, {"ragged.csv": "1,2,3,4\n5,6"})
    expect(alert).to_have_count(0)
    press(page, "Factorize")
    expect(alert).to_contain_text(re.compile("line 2", re.I))
    expect(page.locator("#file")).to_have_value("")  # to be chosen again once it is mended


def test_a_file_that_changed_after_it_was_chosen_is_asked_for_again(page, tmp_path):
    (file := tmp_path / "rest.csv").write_text("1,2")
    os.utime(file, (0, 1e9))
    page.set_input_files("#file", file)
    page.evaluate("document.getElementById('file').files[0].size")
    file.write_text(CSV)
    press(page, "Factorize")
    expect(page.get_by_role("alert")).to_contain_text("The file has changed")
    page.set_input_files("#file", file)
    press(page, "Factorize")
    expect(page.get_by_role("heading", level=1)).to_have_text("rest.csv")


def test_an_ended_sign_in_keeps_the_form_and_its_file(page, key):
    choose(page, "rest.csv", CSV)
    page.fill("#name", "kept")
    page.context.clear_cookies()
    press(page, "Factorize")
    page.get_by_label("Your key").fill(key)
    press(page, "Sign in")
    expect(page).to_have_title("kept · minvol")


def test_after_back_a_value_under_more_options_is_in_sight(page):
    page.goto("/ui/simulation")
    page.fill("#k", "3")
    page.get_by_text("More options").click()
    page.fill("#seed", "7")
    page.get_by_text("More options").click()
    press(page, "Simulate")
    expect(page.locator("#options dl")).to_contain_text(re.compile(r"Seed\s*7"))
    page.go_back()
    expect(page.locator("#seed")).to_have_value("7")
    expect(page.locator("#seed")).to_be_visible()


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
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)
    api.post(job["links"]["cancel"])
    expect(page.get_by_role("heading", name="The job was cancelled")).to_be_visible()


def test_everything_works_without_script(browser, server, key):
    with browser.new_context(base_url=server.url, java_script_enabled=False) as context:
        page = context.new_page()
        without_plots(page)
        sign_in(page, key)
        choose(page, "rest.csv", CSV)
        page.select_option("#layout", "rows")
        press(page, "Factorize")
        expect(page.locator(".verdict")).to_contain_text("The data pins every component down")
        page.get_by_role("checkbox", name="Component 1").check()
        press(page, "Before and after")
        expect(page.locator("#removal img")).to_have_attribute("src", re.compile("components=1"))
        with page.expect_download() as download:
            press(page, "Download")
        assert download.value.suggested_filename == "rest-cleaned.csv"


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
            with page.context.new_page() as second:
                second.goto(f"http://127.0.0.1:{other.server_port}/")
                press(second, "Go")
                expect(second.locator("main")).to_contain_text("not sent from minvol's own page")
        finally:
            other.shutdown()
    assert api.job(job)["state"] == "succeeded"


def fitted(page, server, key, X, **query):
    """Open the page of a new fit."""
    job = server.client(key).run("/v1/factorizations", content=npy(X), params=query)
    page.goto(f"/ui/jobs/{job['id']}")
    return job


def test_a_source_and_the_cleaned_sound_are_played(page, server, key):
    fitted(page, server, key, minvol.simulate(2, 8000).X, rate=16_000)
    page.get_by_role("checkbox", name="Component 1").check()
    for name in ("Play: component 0", "Play after"):
        page.get_by_role("link", name=name).press("Enter")
        page.wait_for_function("() => document.activeElement.currentTime > 0")
        assert page.evaluate("document.activeElement.duration") == pytest.approx(0.5)
        page.evaluate("document.activeElement.blur()")


@pytest.mark.parametrize("width", [360, 1280])
def test_the_keyboard_passes_the_components_quickly_and_is_never_hidden(page, server, key, width):
    page.set_viewport_size({"width": width, "height": 640})
    fitted(page, server, key, minvol.simulate(14, 1500).X)
    in_sight = """() => {
        const { left, top, bottom } = document.activeElement.getClientRects()[0];
        const found = [top + 2, bottom - 2].map((y) => document.elementFromPoint(left + 4, y));
        return found.every((element) => element === document.activeElement);
    }"""
    page.get_by_role("checkbox", name="Component 0").press("Space")
    for key_name in ["ArrowDown"] * 4 + ["Tab"] * 9 + ["Shift+Tab"] * 18:
        page.keyboard.press(key_name)
        assert page.evaluate(in_sight), page.evaluate("document.activeElement.outerHTML")
    page.get_by_role("checkbox", name="Component 3").press("Enter")
    expect(page.get_by_role("button", name="Before and after")).to_be_focused()
    page.get_by_role("link", name="Skip the components").press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#removal a").first).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_tray_is_right_during_a_network_failure_and_the_rest_follows(page, server, key):
    fitted(page, server, key, TRUTH.X)
    page.get_by_role("checkbox", name="Component 0").check()
    expect(page.locator("#removal img")).to_have_attribute("src", re.compile("components=0&"))
    page.context.set_offline(True)
    page.get_by_role("checkbox", name="Component 2").check()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(page.locator("#ticked")).to_have_text("Without components 0 and 2")
    page.context.set_offline(False)
    expect(page.locator("#removal img")).to_have_attribute("src", re.compile("components=0%2C2"))
    expect(page.get_by_role("alert")).to_have_count(0)


def test_sharing_survives_a_mistyped_name_and_an_ended_sign_in(page, server, key):
    job, reader = fitted(page, server, key, TRUTH.X), f"reader-{key[-6:].strip('-_')}"
    server.new_key(reader)
    page.fill("#reader", "nobody")
    press(page, "Share")
    expect(page.locator("#reader-error")).to_contain_text("no user named")
    page.get_by_role("checkbox", name="Component 1").check()
    expect(page.locator("#removal img")).to_have_count(1)
    page.fill("#reader", reader)
    page.context.clear_cookies()
    press(page, "Share")
    for typed in ("mistyped", key):
        page.get_by_label("Your key").fill(typed)
        press(page, "Sign in")
    expect(page.get_by_role("button", name=f"Stop sharing with {reader}")).to_be_visible()
    assert server.client(key).job(job)["readers"] == [reader]


def test_components_are_graded_and_the_first_suggestion_is_one_key_away(page, server, key):
    api = server.client(key)
    job = graded_job(server, api)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"/ui/jobs/{job['id']}")
    expect(page.locator(".origin")).to_have_text(["brain, 90%", "eye, 97%", "muscle, 50%"])
    expect(page.locator("#ticked")).to_contain_text("Without component 1")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_role("checkbox", name="Component 1").press("Space")
    expect(page.locator("#removal img")).to_have_count(0)
    page.get_by_role("link", name="Sort by quality").press("Enter")
    expect(page.locator(".component h3")).to_have_text([f"Component {j}" for j in (1, 3, 0, 2)])
    expect(page.locator(".component").first).to_contain_text(re.compile(r"Quality\s*0.99"))
    expect(page.locator(".component :checked")).to_have_count(0)

    with page.expect_download() as download:
        page.get_by_role("link", name="A report").press("Enter")
    assert "data:image/png" in download.value.path().read_text()

    expect(page.locator(".verdict")).to_contain_text("Leave out the <b>start</b>.")
    page.get_by_role("button", name="Run again with Samples to leave out: 0:9").press("Enter")
    expect(page).to_have_title("rest, run 2 · minvol")
    options = api.job({"id": page.url.rpartition("/")[2]})["options"]
    assert options == job["options"] | {"ignore": [[0, 9]], "highpass": None}


def test_the_filters_date_is_local_and_older_jobs_are_a_few_keys_away(browser, server, key):
    api = server.client(key)
    for _ in range(26):
        api.post("/v1/simulations", json={"k": 2, "n": 50, "options": {"diagnostics": "none"}})
    with browser.new_context(base_url=server.url, timezone_id="America/St_Johns") as context:
        sign_in(page := context.new_page(), key)
        page.goto("/ui/jobs")
        page.get_by_text("Filter").focus()
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Older").first).to_be_focused()
        page.get_by_text("Filter").press("Enter")
        page.get_by_label("Since", exact=True).fill("2020-01-15")
        press(page, "Apply")
        expect(page).to_have_url(re.compile("since=2020-01-15&zone=-03%3A30"))
        expect(page.locator("#count")).to_contain_text("26 jobs")


def test_a_plot_says_that_it_is_being_drawn_and_comes_after_a_network_failure(page, server, key):
    page.unroute_all()
    held = []
    page.route("**/plots/**", lambda route: held.append(route))
    job = server.client(key).run("/v1/factorizations", content=npy(TRUTH.X))
    page.goto(f"/ui/jobs/{job['id']}", wait_until="domcontentloaded")
    picture = page.locator(".component img").first
    expect(picture).to_have_css("background-image", re.compile("drawing.svg"))
    while not any("component=0&part=summary" in route.request.url for route in held):
        page.wait_for_timeout(20)
    for route in held:
        route.abort()
    expect(picture).to_have_css("background-image", "none")
    page.unroute_all(behavior="ignoreErrors")
    page.context.set_offline(True)
    page.context.set_offline(False)
    page.wait_for_function("() => document.querySelector('.component img').naturalWidth > 0")
