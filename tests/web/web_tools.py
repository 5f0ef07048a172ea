"""What the browser tests share."""

from urllib.parse import parse_qs, urlsplit

from selenium.webdriver import ActionChains

from harness import unique_name

RUN_NAMES = "[aria-label=Runs] tbody a.name"
STEPS = "[aria-label=Checkpoints] tbody a.name"
PLOT = ".plot:has(canvas)"
ASKS_AGAIN = "Check it, and confirm again"


def new_token(admin, role, **options):
    return admin.post("/v1/tokens", json={"name": unique_name("user"), "role": role, **options}).ok()["token"]


def log(run, name, values, **query):
    run.post("metrics", json=[{"step": step, name: value} for step, value in values], **query).ok()


def tag(run, name, ref):
    run.put(f"tags/{name}", json={"ref": ref}).ok()


def page_of(run, rest=""):
    return f"runs/{run.project}/{run.name}{rest}"


def query_of(url):
    return {name: values[0] for name, values in parse_qs(urlsplit(url).query).items()}


def drag(page, x, y):
    """From the middle of the first chart."""
    page.point_at(PLOT)
    chain = ActionChains(page.driver, duration=0).click_and_hold()
    chain.move_by_offset(x * 3 // 4, y * 3 // 4).move_by_offset(x // 4, y // 4).release().perform()


def previewed(group):
    """The steps in one list of the retention dialog."""
    return f"dialog [aria-label='{group}'] td:first-child"
