"""Reading pages, and sending their forms back as a browser would."""

from lxml import html

HTMX = {"HX-Request": "true"}


def parse_html(response):
    return html.fromstring(response.content.decode())


def get_element_text(response, element_id):
    return " ".join(parse_html(response).get_element_by_id(element_id).text_content().split())


def extract_editor_values(response):
    [form] = parse_html(response).xpath("//form[@data-editor]")
    for template in form.xpath(".//template"):
        template.drop_tree()
    for area in form.xpath(".//textarea"):
        area.text = (area.text or "").removeprefix("\n").replace("\n", "\r\n")
    values = {}
    for name, value in form.form_values():
        values.setdefault(name, []).append(value)
    return values


class ReviewPageClient:
    """Keeps what a browser would send back with each action."""

    def __init__(self, study_fixture, changeset, username="dm"):
        self.world, self.changeset, self.browser = (
            study_fixture,
            changeset,
            study_fixture.create_client(username),
        )
        self.store_response(self.browser.get(changeset.get_absolute_url()))

    def store_response(self, response):
        self.page = response
        self.seen = {one.name: one.value for one in parse_html(response).xpath("//*[@id='seen']/input")}
        return response

    def open_page(self, **query):
        return self.store_response(
            self.browser.get(self.changeset.get_absolute_url(), query | self.seen, headers=HTMX)
        )

    def post_action(self, verb, **values):
        url = self.world.build_url(f"changesets:changeset-{verb}", self.changeset)
        return self.store_response(self.browser.post(url, values | self.seen, headers=HTMX))
