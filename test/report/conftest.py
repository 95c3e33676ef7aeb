import pytest

from support.browser import Browser, start_chromium


@pytest.fixture(scope="package")
def driver(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


@pytest.fixture
def browser(driver):
    """No page may log an error, or load anything."""
    yield Browser(driver)
    loaded = driver.execute_script("return performance.getEntriesByType('resource').length")
    driver.get("about:blank")
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    # Once the history has 50 entries, Chromium drops some that the next test has just made.
    driver.execute_cdp_cmd("Page.resetNavigationHistory", {})
    assert driver.get_log("browser") == [] and loaded == 0
