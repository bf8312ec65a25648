"""The files that an issue's passages name. A list of files is believed; without one, the prose is read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from orchestrator.core.errors import UsageError
from orchestrator.core.paths import globs
from orchestrator.planning.footprint import Tree
from orchestrator.planning.text.passages import Passage

# A name such as `__init__.py` that fits more files than this says nothing about the work.
MAX_NAMESAKES = 8

_LETTER = r"A-Za-z0-9À-ɏ_"
_WORD = re.compile(
    r"`([^`]*)`|https?://[^\s<>)]+"
    rf"|(?:[{_LETTER}./\\*@~+#\[\]-]|:(?=[\w:/\\])|\{{ ?(?: (?=,)|(?<=,) |[^\s{{}}])* ?\}})++"
)
_POSITION = re.compile(r"(?<=[\w}]{2})(?:::?[\w\[].*|#L\d.*|\(\d+(?:,\d+)?\))$")
_PERMALINK = re.compile(r"https?://[^/]+/([^/]+/[^/]+)/(?:blob|tree|blame)/([^?#]+)")
_EXTENSION = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|c|h|cc|cpp|hpp|cs|php|sh|sql|md|mdx|rst|txt|html|s?css|vue|json"
    r"|ya?ml|toml|ini|cfg|xml|proto|tf|lock|csv|svg)$|^\.\w*(?:ignore|rc|config)$|^[A-Z]\w+file$|^[A-Z]{6,}$"
)
_CLAUSE_END = re.compile(r"(?<!\be\.g)(?<!\bcf)[.!?;](?: |$)|。|\b(?:but|mais|pero|aber|instead(?! of)|only)\b")
_JOINED = re.compile(r"(?:^|[,;&+、→]|->|=>|\b(?:and|or|to|into|as|et|y|und)|[と和]) ?$")
_BECOMES = re.compile(r"(?:→|->|=>|\b(?:to|into)) ?$")
_EDIT = r"(?:touch|edit|chang|modif|alter|updat|rewrit|delet|remov|renam)"
_FORBIDS = re.compile(
    rf"(?:(?:\bnot|n['’]t|\bnever|\bwithout|\bavoid|\bno|\binstead of|\brather than)(?: need)?(?: to)?"
    rf" {_EDIT}(?!e?d\b)\w*"
    r"|\b(?:except|excluding|other than|instead of|rather than|leave|out of scope|not))"
    r"(?::| (?:in|to|into|inside|for|of|or \w+|the|any\w*|files?|code|modules?|under|needed|required|existing))* ?$"
    r"|\bne (?:pas|\w+ pas)\b|\bsans (?:touch|modif)|\b(?:no|sin) (?:to[cq]|modifi|edit|cambi)|不要|请勿|不得|不修改",
    re.IGNORECASE,
)
# Agents are told to obey these documents far more often than to change them.
_RULE_BOOK = re.compile(
    r"(?i)(?:contributing|agents|claude|conduct|style|convention|guideline|standard|\badrs?/)[^/]*\.(?:md|rst|txt)$"
)
_CHANGES = re.compile(rf"(?i)\b(?:{_EDIT}|fix|add|creat|writ|document|mention|correct|typo|outdated|wrong|broken)")
_POINTS = re.compile(
    r"\b(?:see|cf\.?|like|as in|similar to|same as|mirror(?:s|ing)?|model+ed on|follow(?:ing)?|read|compare|refer to"
    r"|(?:pattern|example|approach|style|done|described|documented|explained) (?:\w+ )?(?:in|of|from)|voir|siehe"
    r"|(?:follows?|following|obeys?|respects?|meets?|match(?:es)?) (?:\w+ ){0,3}(?:rules?|conventions?|guide(?:line)?s?"
    r"|style|standards?|policy|checklist) (?:in|of|from)|follows|obeys?|per|according to|in line with"
    r"|(?:conforms?|adheres?|sticks?) to|compl(?:y|ies) with|as (?:required|specified|defined|set out) (?:by|in)"
    r"|run(?:ning)?(?: \w+)?)"
    r"(?: (?:the|in|with|also|how))* ?$",
    re.IGNORECASE,
)
_SPARED = re.compile(
    r"[ (—–:,-]*(?:(?:which|that|it) )?(?:(?:is|are|must|should|will|does|do|needs?|stays?|remains?|can|be|left) ){0,3}"
    rf"(?:(?:not|never|no|\w+n['’]t)(?: need)?(?: to)?(?: be)? {_EDIT}|un(?:chang|touch|affect)ed|as[ -](?:it )?is"
    r"|as they are|the same(?! \w)|stays?(?! \w)"
    r"|read[ -]only|out of scope|off[ -]limits|(?:for )?reference(?: only|\)|$)|(?:fine|correct|right)\b"
    r"|(?:as|for) (?:an? |the )?(?:model|example|reference|template)|nicht |ne pas |no tocar"
    r"|[はを](?:変更|編集|触ら)し?ない)",
    re.IGNORECASE,
)
_CREATES = re.compile(
    r"\b(?:creat|add|new|renam|mov|extract|split|introduc|writ|put|cré|crea|erstell)|作成|追加|新[建增]", re.I
)


@dataclass
class Named:
    entries: dict[str, str] = field(default_factory=dict)
    """Paths, folders and globs from the repository's root, each with where it was said."""
    doubts: list[str] = field(default_factory=list)


def named_files(found: Sequence[Passage], tree: Tree, repo: str | None, *, listed_only: bool) -> Named:
    """With `listed_only`, prose is not read. Raises `UsageError` for a listed file that cannot be a footprint."""
    listed, told, spared = Named(), Named(), set[str]()
    for passage in filter(_is_list, found):
        _Reader(tree, repo, listed, spared).read(passage.text, f'"{passage.label}"', is_list=True)
    for passage in found:
        is_wanted = re.search(r"(?i)\balso\b", passage.text) if listed.entries else not listed_only
        is_related = passage.topic == "aside" and re.match(r"(?i)\W*(?:relate|see also|prior|future)", passage.label)
        if is_wanted and not (
            passage.kind == "code" or _is_list(passage) or passage.topic == "untouched" or is_related
        ):
            _Reader(tree, repo, told, spared).read(passage.text, "the text", is_list=_is_deliverable(passage))
    spared.update(listed.entries)
    kept = {entry: source for entry, source in told.entries.items() if entry not in spared}
    return Named(listed.entries | kept, listed.doubts + told.doubts)


def _is_deliverable(passage: Passage) -> bool:
    """An item under Deliverables that opens with a path is read like an entry of a list of files."""
    return passage.label.lower().startswith("deliverable") and bool(re.match(r"`?[\w-]*[./]\w", passage.text))


def _is_list(passage: Passage) -> bool:
    opens_with_name = re.match(r"`|\S*[./]\S|\S+$", passage.text)
    if passage.topic != "files" or passage.kind == "code":
        return False
    return passage.kind not in ("prose", "heading") or bool(opens_with_name)


@dataclass
class _Reader:
    tree: Tree
    repo: str | None
    named: Named
    spared: set[str]

    def read(self, text: str, source: str, *, is_list: bool) -> None:
        """In a list, a file counts if it comes first or is joined to the one before: the rest is description."""
        previous, end = "", 0
        forbidden = pointed_at = False
        for word, is_code, start, stop in _words(text):
            if not (is_code or re.search(r"[./\\*]", word) or _EXTENSION.search(word) or word == text):
                continue
            gap = text[max(end, start - 200) : start]
            between = re.sub(r"\([^()]*\)", "", gap).strip()
            joined = bool(previous and _JOINED.search(between))
            in_list = is_list and (joined or not previous)
            try:
                entries = self._resolve(word, in_list, is_code, gap, previous)
            except UsageError as error:
                # Elsewhere, `/api/pay` or `../x` is more likely to be a route or an import than a file to change.
                if in_list and between in ("", ",", "and", ", and"):
                    raise
                if "{" in word and "/" in word[1:]:
                    self.named.doubts.append(error.message)
                continue
            if not entries:
                continue
            previous, end = entries[0], stop
            clause, after = _CLAUSE_END.split(gap)[-1], text[stop : stop + 200]
            # In `do not touch a.py or b.py`, what is said of the first name holds for the next.
            is_next_name = joined and len(between) < 8
            forbidden = bool(_FORBIDS.search(clause)) or (forbidden and is_next_name and clause == gap)
            pointed_at = bool(_POINTS.search(clause)) or (pointed_at and is_next_name)
            if forbidden or _SPARED.match(re.sub(r"^(?: (?:and|or) \S+)+", "", after)):
                self.spared.update(entries)
                continue
            is_to_change = in_list if is_list else not _is_only_obeyed(previous, clause, after, is_next_name)
            if is_to_change and not pointed_at:
                for entry in entries:
                    self.named.entries.setdefault(entry, source)

    def _resolve(self, word: str, in_list: bool, is_code: bool, gap: str, previous: str) -> list[str]:
        if link := _PERMALINK.match(word):
            parts = unquote(link[2]).strip("/").split("/")
            # A branch's name may hold slashes, so the path may start after any of them.
            paths = ("/".join(parts[cut:]) for cut in range(1, min(len(parts), 8)))
            is_ours = not self.repo or link[1].lower() == self.repo.lower()
            return [path for path in paths if is_ours and self.tree.has(path)][:1]
        word = word if word in self.tree.files else re.sub(r"(?<=[{,]) | (?=[,}])", "", _POSITION.sub("", word))
        if self.tree.has(word.removeprefix("/")) and (in_list or "/" in word or word in self.tree.files):
            return [word.removeprefix("/")]
        if re.search(r"://|[\s=<>$|\"'#]|^@|\(\)", word) or not re.search(r"\w", word):
            return []
        renamed = previous if previous in self.tree.files and _BECOMES.search(gap) else ""
        follows_new = bool(previous) and not self.tree.has(previous) and bool(_JOINED.search(gap))
        opens_item = not (previous or gap) and is_code and "/" in word
        is_new = in_list or bool(renamed) or follows_new or opens_item or bool(_CREATES.search(gap))
        names = self.tree.expand(word)
        placed = [entry for name in names for entry in self._place(name, is_new, is_code, renamed)]
        # What opens an entry of a list is a file, even with an unusual name such as `go.mod` or `scripts/deploy`.
        opens = in_list and not (previous or gap) and re.search(r"\w\w[./]\w\w", word)
        return placed or (names if opens and not self.tree.ending(word) else [])

    def _place(self, name: str, is_new: bool, is_code: bool, renamed: str) -> list[str]:
        """Where in the tree a name belongs, if anywhere."""
        tree = self.tree
        if "*" in name:
            return self._place_glob(name, is_new)
        if not re.search(r"[./]", name) and not _EXTENSION.search(name):
            return []
        found = [name] if tree.has(name) else tree.ending(name)
        may_be_module = is_code and "/" not in name and not _EXTENSION.search(name)
        if not found and may_be_module:
            found = tree.ending(name.replace(".", "/") + ".py")
        if len(found) > 1:
            verdict = "so it holds them all" if len(found) <= MAX_NAMESAKES else "so it is left out"
            self.named.doubts.append(f"{name} fits {len(found)} paths, {verdict}")
        if found:
            return found if len(found) <= MAX_NAMESAKES else []
        return self._place_missing(name, is_new, is_code, renamed)

    def _place_glob(self, glob: str, is_new: bool) -> list[str]:
        """It may start at the root or at a package."""
        tree, root = self.tree, globs.root(glob)
        if not re.search(r"[./]", glob):
            return []
        homes = tree.ending(root) if root and not tree.has(root) else []
        below = f"{homes[0]}/{glob.removeprefix(root)}" if len(homes) == 1 else f"**/{glob}"
        for candidate in (glob, below):
            if tree.matching(candidate):
                return [candidate]
        return [glob] if is_new and "/" in glob else []

    def _place_missing(self, name: str, is_new: bool, is_code: bool, renamed: str) -> list[str]:
        """Where a name that fits nothing in the tree would be made, if it is a new file or folder."""
        tree = self.tree
        folder, _, last = name.rpartition("/")
        is_file = bool(_EXTENSION.search(last)) or bool(folder and re.search(r"\w\.[A-Za-z]\w{0,9}$", last))
        if not folder:
            if is_file and is_new and (is_code or not re.fullmatch(r"[A-Z]\w+\.js|[A-Z]+", name)):
                return [f"{renamed.rpartition('/')[0]}/{name}".lstrip("/")]
            return []
        homes = [folder] if tree.has(folder) else tree.ending(folder)
        if len(homes) == 1 and (is_file or (is_new and (is_code or not last))):
            return [f"{homes[0]}/{last}"]
        is_in_new_folder = is_file and tree.has(name.partition("/")[0])
        return [name] if is_in_new_folder or (is_new and (is_file or not last)) else []


def _is_only_obeyed(path: str, before: str, after: str, is_next_name: bool) -> bool:
    """Whether it is a book of rules that no word around it changes, and not one of `a.py and CONTRIBUTING.md`."""
    if not _RULE_BOOK.search(path) or (is_next_name and not re.search(r"\bas\b", before)):
        return False
    return not _CHANGES.search(f"{before} {_CLAUSE_END.split(after)[0]}")


def _words(text: str) -> Iterator[tuple[str, bool, int, int]]:
    """Each word that could be a path, whether it is code, and where it starts and ends."""
    for found in _WORD.finditer(text):
        if found[1] is not None:
            yield found[1], True, found.start(), found.end()
        else:
            word = found[0].rstrip(".,:")
            yield word, False, found.start(), found.start() + len(word)
