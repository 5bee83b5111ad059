"""The manual leads somewhere, and names what the code has."""

import re
import shlex

import click

from enbr_adapters.cli.main import main
from enbr_core.model.finding import Reason
from tests.packaging import reference
from tests.records.support import enbr
from tests.support.stores import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
NOT_COMMANDS = ("--help", "COMMAND --help", "key fingerprint")


def links(page):
    """Yield the file and the anchor of each link within the repository."""
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", CODE.sub("", page.read_text())):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]

    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {path for path, _ in links(README)} == {README}


def test_the_reference_is_current():
    page = reference.PAGE.read_text()

    assert page == reference.filled_in(page), "Run `make reference`."


def test_every_code_has_one_row_in_the_reference():
    listed = re.findall(r"^\| `([A-Z]\w+)`", reference.codes(), re.M)

    assert listed == list(Reason)


def commands():
    """Yield the words of each `enbr` command, in a block or in a sentence."""
    for page in PAGES:
        text = page.read_text()
        scripts = [code for language, code in CODE.findall(text) if language == "sh"]
        for script in (*scripts, *re.findall(r"`([^`]+)`", CODE.sub("", text))):
            for line in re.findall(
                r"(?:^|[|(&])\s*enbr ([^|&>#\n]+)", script.replace("\\\n", ""), re.M
            ):
                yield page.name, shlex.split(line)


def test_every_command_and_flag_that_the_manual_shows_exists():
    found, unknown = list(commands()), []
    for page, words in found:
        command = main
        while isinstance(command, click.Group) and words and command.get_command(None, words[0]):
            command = command.get_command(None, words.pop(0))
        flags = {"--help", *(flag for each in command.params for flag in each.opts)}
        unknown += [(page, w) for w in words if w.startswith("--") and w.split("=")[0] not in flags]
        if command is main and " ".join(words) not in NOT_COMMANDS:
            unknown.append((page, words[0]))

    assert len(found) > 100
    assert unknown == []


def test_no_runbook_sets_an_annotation_that_flux_would_remove():
    scripts = (
        code for page in PAGES for kind, code in CODE.findall(page.read_text()) if kind == "sh"
    )
    lines = (line for script in scripts for line in script.replace("\\\n", "").splitlines())
    setting = [line for line in lines if re.search(r"kubectl .*annotate .*/[\w-]+=", line)]

    assert setting
    assert [line for line in setting if "--field-manager=flux-client-side-apply" not in line] == []


def test_the_drill_in_the_readme_is_safe():
    [words] = (
        words
        for page, words in commands()
        if page == README.name and "drill" in words[:1] and words[1:]
    )

    assert enbr("drill", ROOT / words[1]).exit_code == 0
