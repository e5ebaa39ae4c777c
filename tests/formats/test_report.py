"""Opens reports in headless Chromium. It also prints what a large one costs."""

import hashlib
import json
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, tunectl, tmp_path):
    """Fails the test on any error in the page, dialog, or request beyond the page itself."""
    surprises = []

    def open_report(*args, cache="cache", width=1280, scheme="light"):
        path = tmp_path / "report.html"
        tunectl("report", "-q", *(args or ["--all"]), "-o", path, cache=cache)
        page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or surprises.append(r.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: surprises.append(what))
        page.devtools = page.context.new_cdp_session(page)
        page.devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert surprises == []


def cpu_seconds(page):
    metrics = page.devtools.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def cells(page, place):
    return page.locator(f"#{place} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    )


def copy_cache(source, target, device_folder, change):
    """Copies a cache's records as those of another device, each after change(record)."""
    for segment in source.glob("v1/*/*/*/*/trials/*.zst"):
        lines = subprocess.check_output(["zstdcat", segment]).splitlines()
        text = "".join(
            json.dumps(record, separators=(",", ":")) + "\n"
            for record in map(json.loads, lines)
            if change(record)
        )
        packed = subprocess.check_output(["zstd", "-q"], input=text.encode())
        folder = target.joinpath("v1", device_folder, *segment.parts[-5:-1])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{hashlib.sha256(packed).hexdigest()}.jsonl.zst").write_bytes(packed)


def test_winners_are_those_of_best(open_report, tunectl):
    page = open_report("ramp.c")
    events = [json.loads(line) for line in tunectl("best", "ramp.c", "--json").splitlines()]
    rows = cells(page, "winners")
    assert [row[2] for row in rows] == ["N=6", "N=400"]
    for row, best in zip(rows, events, strict=True):
        speed_up = float(row[4].split("\N{MULTIPLICATION SIGN}")[0])
        assert speed_up == pytest.approx(best["default_ms"] / best["time_ms"], rel=0.01)
        assert "\N{PLUS-MINUS SIGN}" in row[3]
        assert row[6].startswith(f"STRIDE={best['config']['STRIDE']} SIGN=+")


def test_choosing_a_winner_shows_its_search(open_report):
    page = open_report()
    expect(page.locator("#subject")).to_contain_text("6 configs tried, of which 3 failed")
    expect(page.locator("#progress circle")).not_to_have_count(0)
    expect(page.locator("#spread-note")).to_contain_text("of 3")
    expect(page.locator("#params h3").first).to_contain_text("STRIDEexplains 100%")
    expect(page.locator("#params")).to_contain_text("3 of 3 failed")
    assert page.locator("#failures b").all_inner_texts() == ["2 wrong_result ", "1 compile_error "]
    assert cells(page, "across-shapes")[1][:2] == ["N=400", "not tried"]

    page.locator("#winners tbody tr").first.click()
    expect(page.locator("#subject")).to_contain_text("4 configs tried, of which 2 failed")
    assert len(cells(page, "trials")) == 4


def test_trials_sort_and_filter(open_report):
    page = open_report("ramp.c", "--shape", "N=400")

    def strides(query):
        page.fill("#trials input", query)
        return [row[2] for row in cells(page, "trials")]

    assert strides("")[:3] == ["4", "2", "1"]
    page.click("#trials th button:text-is('Time')")
    assert strides("")[:3] == ["1", "2", "4"]
    assert strides("SIGN=+ stride>=2") == ["2", "4"]
    assert strides("SIGN!=- STRIDE=1,4") == ["1", "4"]
    assert strides("time>3ms") == ["1", "2"]
    assert strides("compile_") == ["2"]
    assert strides("nothing") == []


def test_a_winner_is_shown_on_other_devices(open_report, tunectl, home, tmp_path):
    def as_other_device(record):
        record["device"]["name"] = "Other"
        if record["event"] == "trial" and record["status"] == "ok":
            record["time_ms"] = {1: 2.0, 2: 9.0, 4: 3.0}[record["config"]["STRIDE"]]
            record["pruned"] = False
        return record["event"] == "trial"

    shutil.copytree(home / "cache", tmp_path / "two")
    copy_cache(home / "cache", tmp_path / "two", "cpu_Other", as_other_device)
    page = open_report("ramp.c", "--shape", "N=400", cache=tmp_path / "two")
    rows = cells(page, "across-devices")
    other = next(i for i, row in enumerate(rows) if row[0].startswith("Other"))
    assert rows[other][1 + other].startswith("1.00")
    assert rows[1 - other][1 + other].startswith("1.50")
    assert "provisional" in cells(page, "winners")[other][3]


def test_names_and_messages_stay_text(open_report, home, tmp_path):
    def as_markup(record):
        record["device"]["name"] = "Other"
        record["kernel"] = MARKUP
        record["shape"] = {MARKUP: MARKUP, "__proto__": record["shape"]["N"]}
        for holder in [record, *record.get("finalists", [])]:
            if "config" in holder:
                holder["config"] = {MARKUP: f"{MARKUP}{holder['config']}"}
        return True

    copy_cache(home / "cache", tmp_path / "markup", "cpu_Other", as_markup)
    page = open_report(cache=tmp_path / "markup")
    for place in ("winners", "subject", "params", "trials"):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    expect(page.locator("#failures")).to_contain_text('"</script><img src=x onerror=alert(1)>"')
    assert page.locator("img").count() == 0
    assert page.title().startswith(MARKUP)


def test_a_narrow_dark_window_does_not_scroll_sideways(open_report):
    page = open_report(width=360, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")


def test_the_page_stays_small_at_100000_trials(open_report, run, tmp_path):
    cache = tmp_path / "large"
    run(os.environ["FILL_CACHE"], cache, "wide.c", "0", "0", "100000", "4", "result")
    page = open_report("wide.c", cache=cache)
    costs = {"open": cpu_seconds(page)}
    page.evaluate("document.querySelectorAll('#trials th button')[2].click()")
    costs["sort"] = cpu_seconds(page) - sum(costs.values())
    page.evaluate(
        "const input = document.querySelector('#trials input');"
        "input.value = 'columns'; input.dispatchEvent(new Event('input'))"
    )
    costs["search"] = cpu_seconds(page) - sum(costs.values())
    megabytes = (tmp_path / "report.html").stat().st_size / 1e6
    print(f"\n{megabytes:.1f} MB;", ", ".join(f"{k} {s:.2f} s" for k, s in costs.items()))

    expect(page.locator("#summary")).to_contain_text("100,000 trials")
    assert page.locator("*").count() < 3000
    assert {(row[2], row[10]) for row in cells(page, "trials")} == {("16", "columns")}
    page.click("#trials button:text-is('Next')")
    expect(page.locator("#trials .controls")).to_contain_text("26\N{EN DASH}50 of")
