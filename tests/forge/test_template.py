"""Our description in the repository's pull request template."""

import pytest

from orchestrator.forge.pulls.template import following, template_among

BODY = "For #2.\n\nRounds prices.\n\n## Evidence\n\n- Gates passed.\n\n## Decision trace\n\n- Root cause: floats."
TEMPLATE = """\
---
name: Change
---
<!-- Thank you!
## Not a heading -->
## Type of changes
- [x] Breaking
## Description
<details>
## How has this been tested?
## Checklist
* [ ] I signed the CLA
"""
FILLED = """\
## Type of changes

- [ ] Breaking

## Description

For #2.

Rounds prices.

## How has this been tested?

- Gates passed.

## Checklist

* [ ] I signed the CLA

## Decision trace

- Root cause: floats."""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_our_text_goes_under_the_templates_headings_and_no_box_is_ticked(ending):
    assert following(TEMPLATE.replace("\n", ending), BODY) == FILLED


def test_a_box_that_a_person_ticked_stays_ticked():
    ticked = FILLED.replace("[ ] I signed", "[x] I signed")
    assert following(TEMPLATE, BODY, ticked) == ticked


def test_a_template_with_no_place_for_the_summary_follows_it():
    assert following("- [ ] Docs", "Rounds prices.") == "Rounds prices.\n\n- [ ] Docs"
    assert following("<!-- Be brief. -->", BODY) == BODY


def test_a_template_is_found_in_any_letter_case():
    assert template_among(["README.md", "docs/PULL_REQUEST_TEMPLATE.md"]) == "docs/PULL_REQUEST_TEMPLATE.md"
    assert template_among(["vendor/.github/pull_request_template.md"]) is None
