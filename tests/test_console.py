"""The console's main flows, in Chromium."""

import io
import re
import zipfile
from urllib.parse import quote

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from cli.generated import SPECIES, frame, seedling
from cropward_robot.images import decode
from tests.browsing import chromium, drop, press, watched_page
from tests.conftest import ODD_WEED
from tests.generated_field import write_field
from tests.support import TOKEN, encoded, frames, plants, until, written, zipped

MARKUP = "<img src=x onerror=alert(1)> é #?%"
TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.url) as opened:
        yield opened


def enter(page, where, token=TOKEN):
    page.goto(f"/#token={token}&to={quote(quote(where))}")


def title(page):
    return page.get_by_role("heading", level=1)


def test_the_page_has_a_strict_policy_and_needs_no_token(server):
    for path in ("/", "/console/app.js"):
        policy = httpx.get(server.url + path, trust_env=False).raise_for_status().headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


def test_signing_in_and_out(page, server):
    robot, person = (server.post("/tokens", name=f"{MARKUP} {role}", role=role) for role in ("robot", "engineer"))
    page.goto("/#/robots")
    for token, words in (("wrong", "does not know"), ("ключ", "does not know"), (robot["token"], "a robot's token")):
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text(words)
    page.get_by_label("Token").fill(f" {person['token']} ")
    press(page, "Sign in")
    expect(page.get_by_role("row").filter(has_text=robot["name"])).to_contain_text("Never heard from")
    page.reload()
    expect(title(page)).to_have_text("Robots")
    assert (page.context.cookies(), page.evaluate("localStorage.length")) == ([], 0)
    for token in (robot, person):
        server.http.delete(f"/tokens/{token['id']}")
    page.get_by_role("link", name="Datasets").click()
    expect(page.get_by_text("Your token was revoked")).to_be_visible()

    enter(page, "/access")
    expect(title(page)).to_have_text("Access")
    assert TOKEN not in page.url
    press(page, "Sign out")
    expect(title(page)).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_dropped_folder_becomes_a_dataset_and_a_search_on_it_is_cancelled(page, server, tmp_path):
    # A tar header holds 100 bytes of a name, and a folder is listed 100 entries at a time.
    files = plants(110, species=["broad-crop"]) | plants(8, species=["grass-weed"])
    files = {name.replace("grass-weed/", f"{ODD_WEED}/{'é' * 60}"): content for name, content in files.items()}
    enter(page, "/datasets")
    drop(page, written({**files, "broad-crop/broken.png": b"x", ".DS_Store": b""}, tmp_path / "north field"))
    expect(page.get_by_label("Name")).to_have_value("north field")
    page.get_by_label("Name").fill("a/b")
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("a name has")
    page.get_by_label("Name").fill(MARKUP)
    press(page, "Upload")
    expect(page.get_by_label(ODD_WEED)).not_to_be_checked()
    page.get_by_label("broad-crop").check()
    press(page, "Make the dataset")
    expect(page.get_by_role("row").filter(has_text="broad-crop/broken.png")).to_be_visible()
    expect(title(page)).to_have_text(MARKUP)
    dataset = server.get(page.url.split("#")[1])
    assert dataset["crops"] == ["broad-crop"]
    assert {each["name"] for each in server.get(f"/datasets/{dataset['id']}/images?limit=1000")} == set(files)
    with page.expect_download() as saved:
        press(page, "Folders")
    assert sum(name.endswith((".png", ".jpg")) for name in zipfile.ZipFile(saved.value.path()).namelist()) == len(files)

    press(page, "Start a search")
    page.get_by_label("Crops it may remove").fill("0.7")
    press(page, "Start")
    press(page, "Cancel search")
    press(page, "Stop it")
    expect(page.get_by_text("was cancelled")).to_be_visible()
    spec = server.get(page.url.split("#")[1])["spec"]
    assert (spec["datasets"], spec["max_ckr"], spec["budget_seconds"]) == ([dataset["id"]], 0.007, 600)


def test_an_archive_of_masks_has_its_values_named(page, server, tmp_path):
    enter(page, "/datasets")
    drop(page, written({"masked.zip": zipped(frames(8))}, tmp_path) / "masked.zip")
    press(page, "Upload")
    page.get_by_label("Class of 1").fill("weed")
    page.get_by_label("Class of 2").fill("beet")
    page.get_by_label("2 is a crop").check()
    press(page, "Make the dataset")
    expect(page.get_by_role("heading", name="Health")).to_be_visible()
    dataset = server.get(page.url.split("#")[1])
    assert (dataset["name"], dataset["crops"], dataset["mask_classes"]) == ("masked", ["beet"], "weed=1,beet=2")


def test_a_search_shows_its_curves_and_leads_to_a_version_to_try_and_to_mlflow(page, server, searched, tmp_path):
    enter(page, f"/searches/{searched.id}")
    expect(page.locator(".chart polyline")).to_have_count(24)  # Two charts of three members, for four ensembles.
    with page.context.expect_page() as tab:
        press(page, "Runs in MLflow")
    expect(tab.value.get_by_text("search: field, plot é").first).to_be_visible()
    tab.value.close()

    version, row = searched.versions[1], page.get_by_role("row").filter(has_text="field, version 2")
    shown = [float(each) / 100 for each in re.findall(r"([\d.]+)%", row.inner_text())][:3]
    assert shown == pytest.approx([version[key] for key in ("ckr", "ckr_upper_bound", "weed_removal")], abs=6e-4)
    assert shown[1] >= version["ckr_upper_bound"]
    row.click()
    photo = encoded(seedling(SPECIES["rosette-weed"], np.random.default_rng(3)))
    (found,) = server.http.post("/models/field/versions/2/try", files={"file": photo}).json()["plants"]
    drop(page, written({"photo.png": photo}, tmp_path) / "photo.png")
    expect(page.locator(".tried")).to_contain_text(re.compile(f"{found['action'].title()}.*like {found['label']}"))


def test_approving_needs_the_risk_accepted_and_can_be_rolled_back(page, server, rows):
    server.post("/models/rows/versions/1/approve", accept_ckr_bound=1)
    enter(page, "/models/rows/2")
    expect(page.get_by_role("row").filter(has_text="Version 1, approved")).to_contain_text("at most")
    press(page, "Approve")
    press(page.get_by_role("dialog"), "Approve")
    expect(page.locator("input:invalid")).to_have_count(1)
    assert not server.get("/models/rows/versions/2")["approved"]
    page.get_by_label("I accept").check()
    press(page.get_by_role("dialog"), "Approve")
    until(lambda: server.get("/models/rows/versions/2")["approved"])
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.get_by_role("link", name="rows", exact=True).click()
    press(page, "Roll back")
    press(page.get_by_role("dialog"), "Roll back")
    expect(page.get_by_role("heading", name="Robots get version 1")).to_be_visible()
    assert server.get("/models/rows/versions/1")["approved"]


def test_too_few_weeds_are_a_verdict_and_a_page_that_does_not_load_is_an_alert(page, server, searched):
    poor = {**server.get("/models/field/versions/2"), "weed_removal": 0.4, "min_weed_removal": 0.5}
    page.route("**/versions/2", lambda route: route.fulfill(json=poor))
    page.route("**/versions/2", lambda route: route.abort(), times=1)
    enter(page, "/models/field/2")
    expect(page.get_by_role("alert")).to_contain_text("This page did not load")
    press(page, "Try again")
    expect(page.get_by_text("It removes too few weeds")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    assert page.get_by_role("alert").count() == 0


def test_labelling_by_keyboard_makes_a_dataset_version_and_one_click_retrains(page, server, searched, tmp_path):
    name, rng = f"{MARKUP} 2", np.random.default_rng(0)
    server.dataset(plants(8), name)
    enter(page, "/label")
    drop(page, written({f"{n}.png": encoded(frame(rng)[0]) for n in range(6)}, tmp_path / name))
    page.get_by_label("Model that guesses").select_option("field")
    press(page, "Upload")
    tiles, queue = page.locator(".plant"), f"/queues/{quote(name)}"
    expect(tiles.first.locator("img")).not_to_have_js_property("naturalWidth", 0)
    waiting = server.get(queue)
    expect(tiles.first).to_contain_text(re.compile(rf"{waiting[0]['guess']}\?model, \d+% sure"))
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()

    # A decision that does not reach the service is not shown as made.
    page.route("**/labels", lambda route: route.abort(), times=1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("was not kept")
    expect(page.locator(".plant.confirmed")).to_have_count(0)

    for key in ("ArrowLeft", "Enter", "Shift+ArrowRight", "3", "x", "1", "z", "n"):
        page.keyboard.press(key)
    page.keyboard.type(f"{ODD_WEED}\n")
    expect(page.get_by_role("button", name="Save 4 labels")).to_be_enabled()
    expect(tiles.nth(4)).to_contain_text(ODD_WEED)
    labels = [waiting[0]["guess"], "grass-weed", "grass-weed", None, ODD_WEED, None]
    until(lambda: [each["label"] for each in server.get(queue)[:6]] == labels, 10)

    page.reload()
    press(page, "Save 4 labels")
    page.get_by_label(f"{ODD_WEED}: Weed").check()
    press(page.get_by_role("dialog"), "Save")
    expect(page.get_by_role("dialog", name="Saved")).to_contain_text("4 plants added")
    press(page, "Retrain now")
    expect(title(page)).to_have_text(f"Search for {name}")
    search = server.get(page.url.split("#")[1])
    server.post(f"/jobs/{search['job']}/cancel")
    dataset = server.get(f"/datasets/{search['spec']['datasets'][0]}")
    assert (dataset["version"], dataset["images"], ODD_WEED in dataset["classes"]) == (2, 44, True)
    assert [each["id"] for each in server.get(queue)] == [each["id"] for each in waiting[5:]]
    server.finished(search["job"])


def test_a_viewer_on_a_tablet_sees_every_page_and_nothing_that_changes_anything(browser, server, searched):
    viewer = server.post("/tokens", name="onlooker", role="viewer")
    dataset, changes = searched.datasets[1], "Start a search|Approve|Roll back|Recalibrate|Add a robot"
    places = ["home", "datasets", f"datasets/{dataset}", "label", "searches", f"searches/{searched.id}", "models"]
    with watched_page(browser, server.url, **TABLET) as page:
        for place in [*places, "models/plot é", "models/plot é/1", "robots", "flights"]:
            page.goto("about:blank")
            enter(page, f"/{place}", viewer["token"])
            expect(title(page)).to_be_visible()
            expect(page.locator(".loading"), place).to_have_count(0)
            assert page.locator("[role=alert], .drop").all_inner_texts() == [], place
            expect(page.get_by_role("button", name=re.compile(changes))).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 768, place
            heights = page.locator("button:visible, nav a").evaluate_all("all => all.map(each => each.offsetHeight)")
            assert min(heights) >= 44, place
            words = page.locator("main").inner_text()
            assert not re.search(r"\b(undefined|null|NaN|false)\b|\[object", words), words
        expect(page.get_by_role("link", name="Access")).to_have_count(0)


def test_a_flight_is_mapped_zoomed_into_and_prescribed_for(page, server, tmp_path):
    tiles = []
    page.on("response", lambda answer: "/fields/" in answer.url and tiles.append((answer.url, answer.status)))
    enter(page, "/flights")
    drop(page, write_field(tmp_path / "east.tif"))
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_text("More options").click()
    page.get_by_label("Time to spend").fill("10")
    press(page, "Upload")

    def weed_pixels():
        expect(page.locator(".viewer")).to_have_attribute("aria-busy", "false")
        red, green, blue = decode(io.BytesIO(page.locator("canvas").screenshot())).astype(int).transpose(2, 0, 1)
        return ((red > green + 100) & (blue > green)).sum()

    assert weed_pixels() > 100
    for _ in range(2):
        press(page, "Zoom in")
    page.get_by_label("Weed map").uncheck()
    until(lambda: weed_pixels() == 0, 10)
    assert {status for _, status in tiles} == {200}
    assert {url.split("/")[-4] for url, _ in tiles} == {"photo", "weeds", "rows"}
    assert any("/photo/0/" in url for url, _ in tiles)

    page.get_by_label("Rate").fill("150")
    page.get_by_label("Harms the crop").check()
    press(page, "Make the prescription")
    with page.expect_download() as saved:
        press(page, "Download")
    assert any(name.upper().endswith("TASKDATA.XML") for name in zipfile.ZipFile(saved.value.path()).namelist())
    (made,) = server.get(f"/maps/{page.url.split('/')[-1]}/prescriptions")
    assert (made["spec"]["rate"], made["spec"]["selective"]) == (150, False)
