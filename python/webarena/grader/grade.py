"""Has WebArena's evaluators grade the candidate's live browser. Reads its request from standard input."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import requests
from playwright.sync_api import BrowserContext, Page, sync_playwright

SITES = ("SHOPPING", "SHOPPING_ADMIN", "GITLAB", "REDDIT", "MAP", "WIKIPEDIA", "HOMEPAGE")
CONFIG = Path("/tmp/config.json")


def require_sites(request: dict[str, Any]) -> None:
    """The evaluators would score a site that is down as a zero."""
    for name in request["needed"]:
        status = requests.get(request["sites"][name], timeout=60, allow_redirects=False).status_code
        if status >= 500:
            raise RuntimeError(f"The site {name} answers with {status}.")


def current_tab(context: BrowserContext, target: str) -> Page:
    for tab in context.pages:
        if context.new_cdp_session(tab).send("Target.getTargetInfo")["targetInfo"]["targetId"] == target:
            return tab
    return context.pages[-1]


def score(request: dict[str, Any]) -> float:
    # The package reads these as it is imported.
    os.environ.update({name: request["sites"].get(name, "http://unused.invalid") for name in SITES})
    os.environ.update({name: value for name, value in request["variables"].items() if value})
    from webarena.browser_env.actions import create_stop_action
    from webarena.evaluation_harness import evaluators, helper_functions

    if model := os.environ.get("WEBARENA_JUDGE_MODEL"):
        ask = helper_functions.generate_from_openai_chat_completion
        helper_functions.generate_from_openai_chat_completion = lambda **given: ask(**{**given, "model": model})

    CONFIG.write_text(json.dumps(request["config"]))
    trajectory = [create_stop_action(request["answer"])]
    if request["config"]["eval"]["eval_types"] == ["string_match"]:
        return float(evaluators.StringEvaluator()(trajectory, CONFIG))

    state = json.loads(request["browser"])
    with sync_playwright() as playwright:
        context = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{int(state['port'])}").contexts[0]
        tab = current_tab(context, state["tab"])
        # Some configs paste the address into Python, between single quotes.
        page = helper_functions.PseudoPage(tab, tab.url.replace("'", "%27").replace("\\", "%5C"))
        result = float(evaluators.evaluator_router(CONFIG)(trajectory, CONFIG, page, None))
        # The evaluators take a browser that has died for an empty page.
        tab.title()
        return result


if __name__ == "__main__":
    given = json.load(sys.stdin)
    require_sites(given)
    found = score(given)
    require_sites(given)
    print(f"\nscore {found}")
