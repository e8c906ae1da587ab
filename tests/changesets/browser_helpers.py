"""Driving the review page in Chromium."""

from metricis.operations.demo import SAMPLE_PROTOCOL


class BrowserUser:
    """Counts each click and key, and waits for the page to settle after it."""

    def __init__(self, page):
        self.page, self.actions = page, 0

    def record_action(self):
        self.actions += 1
        self.page.locator("#review[aria-busy]").wait_for(state="detached")

    def send_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.record_action()

    def click_element(self, target):
        target.click()
        self.record_action()

    def choose_file(self, field, path):
        with self.page.expect_file_chooser() as chooser:
            self.click_element(field)
        chooser.value.set_files(path)
        self.actions += 2  # in the system's dialog: the file, then Open


def open_sample(server, page):
    """Reviews the sample protocol in a new study. Returns a function that fetches an item by name."""
    page.goto(f"/studies/{server.create_study()}/assistant/")
    page.get_by_label("Start from a protocol").set_input_files(SAMPLE_PROTOCOL)
    page.get_by_role("button", name="Upload and read").click()
    page.locator("#review").wait_for()
    page.wait_for_load_state()
    items = page.url.replace("/studies/", "/api/studies/").replace("/assistant/", "/ai/") + "items?limit=1000"
    api = server.create_api_client()
    return lambda name: next(i for i in api.get(items).json()["results"] if i["after_state"]["name"] == name)
