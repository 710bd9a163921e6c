"""Actions on the studio's pages in a browser. Each waits for a condition, and never for a time."""

from axe_playwright_python.sync_playwright import Axe


def wait_until_idle(studio):
    studio.wait_for_selector("body:not([aria-busy=true])")


def click_button(studio, name):
    """Wait for pending requests first: a response could replace the button during the click."""
    wait_until_idle(studio)
    button = studio.get_by_role("button", name=name, exact=True)
    button.or_(studio.get_by_role("link", name=name, exact=True)).first.click()
    wait_until_idle(studio)


def wait_for_text(studio, text):
    studio.get_by_text(text).first.wait_for()


def get_rule_text(studio):
    studio.wait_for_selector("#editor")
    return studio.evaluate("editor.getValue()")


def enter_rule_text(studio, text):
    studio.click("#editor")
    studio.keyboard.press("ControlOrMeta+a")
    studio.keyboard.insert_text(text)


def wait_until_saved(studio):
    studio.wait_for_selector("#diagnostics:not(.stale)")


def upload_file(studio, form_id, name, text):
    wait_until_idle(studio)
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    studio.set_input_files(f"#{form_id} [type=file]", file)
    wait_until_idle(studio)


def assert_accessible(studio, selector):
    studio.wait_for_selector(selector)
    # The studio swaps pages without navigation, so the script needs to be evaluated only once.
    axe = Axe("null") if studio.evaluate("'axe' in window") else Axe()
    results = axe.run(studio, options={"iframes": False, "resultTypes": ["violations"]})
    assert results.violations_count == 0, results.generate_report()


def assert_tree_fits(studio):
    assert studio.eval_on_selector(
        ".step-tree",
        """tree => tree.scrollWidth <= tree.clientWidth && tree.scrollHeight <= tree.clientHeight
          && tree.getBoundingClientRect().bottom <= innerHeight""",
    )
