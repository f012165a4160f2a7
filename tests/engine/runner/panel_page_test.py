"""Uses the page of `serve --panel` as a person would, in headless Chromium.

Usage: panel_page_test.py RUNNER PROBE_PLUGIN [TEST...]
"""

import json
import os
import shutil
import signal
import time
import unittest

from live_fixture import LiveTest
from selenium.webdriver import Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

DRIVER = shutil.which("chromedriver")
MARKUP = '<img src=x onerror="document.write(1)"><b>&amp;'

KERNEL = """\
__global__ void paint(int red, uchar3* image) {
  image[threadIdx.x] = make_uchar3(red, 20, 30);
}
"""

PIPELINE = """\
params:
  red: {default: 10, min: 0, max: 255, doc: how red}
  gain: {default: 1.0, min: 0.001, max: 1000}
  seed: {default: 2**63 + 1, min: 0, max: 2**64 - 1}
  counting: true
modules: {painter: {file: paint.cu}}
buffers:
  image: {type: u8, shape: [4, 8, 3]}
  frames: {type: i32, shape: 1}
  field: {type: f32, shape: [2, 8], init: "select(i == 0, nan, select(i == 1, inf, 10 * (i - 5)))"}
  wave: {type: c64, init: [[3, 4], [0, 1], [0, 0], [1, 0], [0, 2]], shape: 5}
nodes:
  - {id: paint, kernel: paint, grid: 1, block: 32, args: [red, image]}
  - {map: "frames = frames + 1 + image[0:1, 0:1, 2:3]", enabled: counting}
outputs: [image, frames, field]
"""


class Panel(LiveTest):
    @classmethod
    def setUpClass(cls):
        options = ChromeOptions()
        for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1400,900"):
            options.add_argument(flag)
        options.add_argument("host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        cls.browser = Chrome(service=Service(DRIVER), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def open(self, pipeline, *flags):
        self.save("paint.cu", KERNEL)
        self.start(pipeline, "--panel", "--watch", *flags)
        self.browser.get(self.said(r"panel: (\S+)\n")[1])
        self.addCleanup(self.browser.get, "about:blank")
        self.until(lambda: self.text("#state") in ("Running", "Paused", "Finished"), True)

    def open_running(self):
        self.open(PIPELINE, "--launches", "forever", "--fps", "20")
        self.until(lambda: self.pixel("image"), [10, 20, 30])

    def tearDown(self):
        """No script may throw, nor break the content security policy."""
        problems = [entry for entry in self.browser.get_log("browser") if entry["source"] != "network"]
        self.assertEqual(problems, [])

    def until(self, look, expected):
        """The deadline only ends a hang."""
        deadline = time.monotonic() + 40
        while (seen := look()) != expected and time.monotonic() < deadline:
            time.sleep(0.03)
        self.assertEqual(seen, expected)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def labelled(self, label):
        return self.find(f"[aria-label='{label}']")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def pixel(self, buffer, x=0):
        script = """const canvas = document.querySelector(`.card[aria-label=${arguments[0]}] canvas`);
                    return [...canvas.getContext("2d").getImageData(arguments[1], 0, 1, 1).data];"""
        return self.browser.execute_script(script, buffer, x)[:3]

    def frames(self):
        """It grows by 31 in a launch that paints, and otherwise by 1."""
        return int(self.text("[aria-label=frames] .present") or -1)

    def expect_more_frames(self):
        before = self.frames()
        self.until(lambda: self.frames() > before + 100, True)

    def type_in(self, param, text):
        self.find(f"#param-{param}").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)

    def step(self):
        """The button takes no click while the last step is under way."""
        self.until(lambda: self.find("#step").get_attribute("aria-busy"), None)
        self.find("#step").click()

    def copied(self):
        self.until(self.find("#flags").is_displayed, True)
        return self.text("#flags code")

    def test_controls_set_their_params_exactly(self):
        self.open_running()
        # What is typed replaces what was selected, though a new value has come in between.
        field = self.find("#param-red")
        field.send_keys(Keys.CONTROL, "a")
        self.save("p.yaml", PIPELINE.replace("default: 10,", "default: 11,"))
        self.until(lambda: field.get_property("value"), "11")
        field.send_keys("5", Keys.ENTER)
        self.until(lambda: self.pixel("image"), [5, 20, 30])

        self.labelled("red").send_keys(Keys.END, Keys.LEFT)
        self.until(lambda: self.pixel("image"), [254, 20, 30])
        self.labelled("red").click()
        self.until(lambda: self.pixel("image")[0] in (127, 128), True)

        self.type_in("red", "2 * 150")
        self.until(lambda: "at most 255" in self.text("#refusal-red"), True)
        self.type_in("red", "77")
        self.until(lambda: (self.pixel("image"), self.text("#refusal-red")), ([77, 20, 30], ""))

        # The copy has every change before it, however slow the server is.
        self.process.send_signal(signal.SIGSTOP)
        # A tenth of the way along a logarithmic slider of six decades.
        self.labelled("gain").send_keys(Keys.HOME, Keys.PAGE_UP)
        self.find("#param-seed").send_keys(Keys.UP)
        self.find("#param-counting").send_keys(Keys.SPACE)
        self.find("#copy").click()
        self.process.send_signal(signal.SIGCONT)
        flags = f"--set red=77 --set gain=0.00398 --set seed={2**63 + 2} --set counting=false"
        self.assertEqual(self.copied(), flags)
        self.browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["clipboardReadWrite"]})
        self.assertEqual(self.browser.execute_script("return navigator.clipboard.readText()"), flags)
        self.labelled("seed").send_keys(Keys.END)
        self.find("#copy").click()
        self.assertIn(f"seed={2**64 - 1} ", self.copied())

    def test_a_broken_save_shows_its_line_while_the_old_code_runs_on(self):
        self.open_running()
        broken = KERNEL.replace("20, 30);", f"/* größe */ green, 30);  // {MARKUP}")
        (self.folder / "paint.cu").write_text(broken)
        self.until(lambda: self.text("#broken mark"), "green")
        self.assertIn("paint.cu:2:", self.text("#broken"))
        self.assertIn(broken.splitlines()[1], self.text("#broken pre"))
        self.expect_more_frames()
        self.assertEqual((self.pixel("image"), self.texts("img, b")), ([10, 20, 30], []))

        (self.folder / "paint.cu").write_text(KERNEL.replace("20", "200"))
        self.until(lambda: (self.pixel("image"), self.text("#broken")), ([10, 200, 30], ""))
        self.assertEqual(self.texts("#saved span"), ["recompiled painter", "swapped in paint"])

        self.process.terminate()
        self.until(lambda: self.text("#state"), "Disconnected")
        self.assertIn("gone away", self.text("#gone"))

    def test_launches_pause_and_step_and_skip_a_disabled_node(self):
        self.open_running()
        self.until(lambda: "%" in self.texts(".node")[0], True)
        self.assertEqual(self.texts(".edge"), ["reads 'image' after a write"])
        self.assertIn("map#1 frames =", self.texts(".node > text")[2])
        self.find("#pause").click()
        self.until(lambda: self.text("#state"), "Paused")
        self.find("#reset").click()
        self.until(lambda: (self.frames(), self.pixel("image")), (0, [0, 0, 0]))

        switch = self.labelled("Enable paint")
        switch.click()
        self.until(lambda: switch.get_attribute("aria-checked"), "false")
        self.step()
        self.until(self.frames, 1)

        switch.send_keys(Keys.SPACE)
        self.step()
        self.until(lambda: (self.frames(), self.pixel("image")), (1 + 31, [10, 20, 30]))
        self.find("#pause").click()
        self.expect_more_frames()

    def test_a_step_that_cannot_be_made_is_explained(self):
        os.mkfifo(self.folder / "idle")
        self.open(PIPELINE, "--frames-in", "image=idle")
        self.step()
        self.until(lambda: "no frame has come" in self.text("#refusal"), True)

    def test_no_step_is_offered_after_the_last_launch(self):
        self.open(PIPELINE, "--launches", "1")
        self.until(lambda: self.find("#step").is_enabled(), False)

    def test_buffers_are_drawn_as_the_user_chooses(self):
        self.open(PIPELINE)
        Select(self.labelled("How field is drawn")).select_by_visible_text("Heat map")
        self.until(lambda: self.texts("[aria-label=field] .legend span"), ["-30", "100"])
        self.assertEqual(self.text("[aria-label=field] .odd"), "1 NaN, 1 infinite")
        self.assertEqual([self.pixel("field", x) for x in (0, 1)], [[0, 230, 200], [253, 248, 190]])

        self.labelled("Hide image").click()
        self.find("#choose").click()
        self.find("#chooser label:last-child").click()
        style = Select(self.labelled("How wave is drawn"))
        self.assertEqual(style.first_selected_option.text, "Line, log")
        style.select_by_visible_text("Values")
        self.browser.refresh()
        self.until(lambda: self.texts(".values span"), ["5", "1", "0", "1", "2"])
        self.assertEqual(self.texts(".card h3"), ["frames", "field", "wave"])

    def test_markup_stays_text(self):
        pipeline = {
            "name": MARKUP,
            "params": {"__proto__": {"default": 5, "doc": MARKUP}},
            "buffers": {"constructor": {"type": "i32", "shape": 1}},
            "nodes": [{"id": MARKUP, "map": "constructor = 6 // (constructor[0] * 0 + __proto__)"}],
        }
        self.open(json.dumps(pipeline))
        self.assertEqual([self.text("h1"), self.text("#about-__proto__")], [MARKUP, MARKUP])
        self.find(".node .name").click()
        self.assertEqual(self.text("#node strong"), MARKUP)
        self.type_in("__proto__", MARKUP)
        self.until(lambda: MARKUP in self.text("#refusal-__proto__"), True)
        self.type_in("__proto__", "0")
        self.step()
        self.until(lambda: MARKUP in self.text("#failure"), True)
        self.assertEqual(self.texts("img, b"), [])


if __name__ == "__main__":
    if DRIVER:
        unittest.main()
    print("Skipped: chromedriver is not installed")
