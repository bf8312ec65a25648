"""What a heading, a label or a column announces, in English, French, Spanish, German, Japanese and Chinese."""

import re
from functools import lru_cache
from typing import Literal

Topic = Literal["", "children", "work", "needs", "blocks", "order", "files", "untouched", "size", "parent", "aside"]
"""`work` lists children in an epic and steps in a leaf. `aside` is related to the issue, and no part of it."""

# The phrases that also state an edge in the middle of a sentence.
NEEDS = (
    r"depend(?:s|ent|ing)?[ -](?:up)?on|dependenc(?:y|ies) on|blocked[ -](?:by|on)|(?:pre-?)?requires?|needs"
    r"|need(?= [^\w\s])|wait(?:s|ing)? (?:for|on)|gated (?:by|on)|rel(?:y|ies) on|builds? on|stacked on"
    r"|d[ée]pend(?:ent)? d[eu]|bloqu[ée]e?s? par|n[ée]cessite|requiert|en attente d[eu]"
    r"|depende(?:n)? del?|bloquead[oa]s? por|requiere|necesita"
    r"|abh[äa]ngig von|h[äa]ngt (?:ab )?von|(?:blockiert|geblockt) (?:durch|von)|ben[öo]tigt|erfordert|wartet auf"
    r"|依[赖賴][于於]?|取决于|阻塞于|受阻于|等待"
)
BLOCKS = (
    r"(?:un)?blocks?|blocking|(?:required|needed) (?:by|for)|(?:prerequisite|blocker|dependency) (?:for|of|to)"
    r"|(?:d[ée])?bloque|(?:des)?bloquea(?: a)?|blockiert|voraussetzung für|阻塞了?|被依[赖賴]"
)
PARENT = (
    r"part of|(?:child|sub-?issue|sub-?task) of|parent(?: issue| epic| task)?|epic|umbrella|tracked by"
    r"|fait partie de|parte de|teil von|親(?:issue|タスク|課題)?|父(?:任务|级)"
)
PHASE_WORD = r"(?:phase|wave|stage|step|milestone|sprint|track|batch|tier|part|round|[ée]tape|fase|etapa|フェーズ|阶段)"
PHASE_ID = r"(?:\d\w{0,2}|[a-z]|[ivx]+|one|two|three)"
# A plural such as `Steps` is not step S.
_PHASE = re.compile(rf"(?:\W|\d+[.)])*({PHASE_WORD})(?!s) ?({PHASE_ID})\b", re.IGNORECASE)
_SEQUENCE = re.compile(
    r"(?<!not )\b(?:in (?:this |that |the following )?order|sequential(?:ly)?)(?= ?(?:$|[^\w ]|listed|below|tasks))",
    re.IGNORECASE,
)
_CHANGED = r"affected|changed|touched|modified|impacted|involved|new|target|relevant|key|owned|likely|expected"

_WHOLE: dict[Topic, str] = {
    "needs": rf"{NEEDS}|(?:(?:hard|external|upstream|known|open|blocking|issue|task) )?"
    r"(?:dependenc(?:y|ies)|deps?|depends|blockers?|pre-?req(?:uisite)?s?)|blocking issues|blocked|(?:start )?after"
    r"|d[ée]pendances?|pr[ée]-?requis|apr[èe]s|dependencias?|(?:pre|prer)requisitos?|requisitos previos|despu[ée]s de"
    r"|abh[äa]ngigkeit(?:en)?|voraussetzung(?:en)?|依存(?:関係|先|タスク| ?issue)?|前提(?:条件|タスク| ?issue)?"
    r"|ブロッカー|ブロック元|先行タスク|依[赖賴](?:项|关系|關係|任务)|前置(?:条件|任务|依赖)?|被阻塞于?|阻塞项",
    "blocks": rf"{BLOCKS}|dependents|enables|before|downstream|ブロック(?:先|対象|する)?|後続タスク",
    "order": r"(?:(?:suggested|proposed|recommended|execution|merge|landing|implementation|build|work|rollout) ){0,2}"
    r"(?:order(?:ing)?|sequenc(?:e|ing))(?: of (?:work|attack|play|\w+ions?))?"
    r"|graph|dependency (?:graph|order|chain|map|tree|diagram|flow)|critical path|ordre|orden|reihenfolge|順序|顺序",
    "children": r"(?:(?:open|remaining|tracked|implementation|planned) )?(?:(?:sub|child)[ -]?)?"
    r"(?:issues|tasks|tickets|stories|epics)(?: in this epic)?|children|leaves|task ?list|work items|user stories"
    r"|sub[ -]?(?:issue|task)|(?:sous-)?t[âa]ches|sous-(?:tickets|issues)|(?:sub-?)?tareas|(?:unter|teil)?aufgaben"
    r"|(?:サブ|子)?タスク(?:一覧|リスト)?|(?:サブ|子) ?(?:issues?|イシュー|課題)|子?任[务務](?:列表|清单)?|子问题",
    "files": rf"(?:(?:{_CHANGED}) ){{0,2}}(?:files?|paths?|file\(s\)|modules|folders|directories)"
    rf"(?: (?:likely |expected )?(?:{_CHANGED}|in scope|to (?:be )?\w+(?:(?: or | and |/)\w+)?)){{0,2}}"
    r"|touches|modifies|footprint|locations?|where|affected (?:code|areas)"
    r"|fichiers?(?: (?:concern|modifi|touch|impact)[ée]s?| [àa] \w+)?"
    r"|(?:archivos?|ficheros?)(?: (?:afectad|modificad)os?| a \w+)?|(?:betroffene |geänderte |zu ändernde )?"
    r"datei(?:en)?|(?:変更|対象|修正|影響|関連){0,2}(?:する)?ファイル"
    r"|(?:涉及|修改|相关|影响|受影响|需要修改|变更)?的?(?:文件|檔案)",
    "size": r"(?:t-shirt |estimated )?(?:size|effort)|estimate|complexity|taille|tamaño|größe|aufwand"
    r"|サイズ|規模|规模|大小",
    "parent": PARENT,
}
# `Background reading` is an aside, and `Background jobs` is a part of the product.
_ALONE = (
    r"(?:$|[^\w ]| \W| (?:and|to|for|from|with|but|only|issues?|tickets?|epics?|prs?|work|reading|links?|criteria|tests"
    r"|files?|code|docs?|discussions?|bugs|ideas|improvements|enhancements|items|tasks|information|material)\b)"
)
_OPENING: dict[Topic, str] = {
    "untouched": r"out[ -]of[ -]scope|non[ -]?goals?|not (?:in scope|included|part of|planned|doing)|won'?t "
    r"|(?:files? )?(?:do not|don'?t|must not|not to|to not|never) (?:be )?(?:touch|edit|chang|modif)|off[ -]limits"
    rf"|(?:(?:files? to )?(?:leave alone|avoid|read)|read[ -]only|unchanged|untouched|exclu(?:ded|sions)){_ALONE}"
    rf"|(?:for )?references?{_ALONE}|hors (?:p[ée]rim|scope|champ)|ne pas (?:touch|modif)|fuera del? alcance"
    r"|no (?:tocar|modificar)|nicht (?:im umfang|[äa]ndern|anfassen|enthalten|teil)|außerhalb"
    r"|対象外|スコープ外|変更しない|変更禁止|不在范围|范围外|不要修改|参考",
    "aside": r"(?:relate[ds]|background|context|motivation|history|previous(?:ly)?|acceptance|notes?|links?|resources"
    rf"|future|later|duplicates?|dropped|cancell?ed|deferred|risks?|(?:open )?questions|prs?|conflicts){_ALONE}"
    r"|see also|prior (?:art|work)|further reading|definition of done|done when|(?:success|exit) criteria"
    r"|follow[ -]?ups?|supersede|pull requests?|(?:soft|optional) dep|tracked (?:elsewhere|separately)|other epics"
    r"|not blocked|non-?blocking|li[ée]e?s?\b|voir aussi|contexte|crit[èe]res|relacionad|v[ée]ase|criterios"
    r"|verwandt|siehe|hintergrund|akzeptanz|関連|背景|受け入れ|完了条件|相关|验收",
    "work": rf"{PHASE_WORD} ?{PHASE_ID}\b|(?:p|priority )\d\b|(?:high|medium|low) priority"
    r"|(?:implementation |work |task )?(?:plan|breakdown)\b|scope\b"
    r"|in scope|roadmap|to[ -]?do\b|checklist|work\b|deliverables?|phases|steps$|progress|tracking|backlog|done$"
    r"|completed$|in progress|remaining",
}
_WHOLES = {topic: re.compile(words) for topic, words in _WHOLE.items()}
_OPENINGS = {topic: re.compile(words) for topic, words in _OPENING.items()}
_DECORATION = re.compile(r"^(?:\W|\d+[.)])+|\((?!s\))[^()]*\)|[^\w)]+$")
# Labels are a few words. Anything longer is a sentence.
MAX_LABEL_CHARS = 80


@lru_cache(maxsize=1024)
def topic_of(label: str) -> Topic:
    """The topic of `🚧 Blocked by (hard):`, `depends_on` or `Tasks / order`, or nothing."""
    if len(label) > MAX_LABEL_CHARS:
        return ""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower().replace("’", "'")
    words = " ".join(_DECORATION.sub("", words).split()).rstrip(" :")
    for name in (words, re.split(r" ?[/&,:—–] ?| and | - ", words)[0]):
        if whole := next((topic for topic, known in _WHOLES.items() if known.fullmatch(name)), None):
            return whole
    return next((topic for topic, known in _OPENINGS.items() if known.match(words)), "")


def phase_of(label: str) -> str:
    """`wave 2` for `🌊 Wave 2 (after wave 1)`, or nothing."""
    found = _PHASE.match(label)
    return f"{found[1]} {found[2]}".lower() if found else ""


def is_sequence(label: str) -> bool:
    """Whether a label says that what it lists is done one after the other. `Bugs in order processing` does not."""
    return bool(_SEQUENCE.search(label.rpartition(". ")[2]))


_INTRODUCES: dict[Topic, re.Pattern[str]] = {
    "untouched": re.compile(r"\b(?:not|never) (?:be )?(?:touch|edit|chang|modif|part of)|out of scope|for reference"),
    "aside": re.compile(r"\b(?:not|no longer) (?:\w+ )?(?:block|depend|wait|requir)|\b(?:related|see also|example)"),
    "blocks": re.compile(r"\b(?:un)?blocks(?: the following| these)?(?: issues)?$|\b(?:depend on|blocked by) this\b"),
    "needs": re.compile(
        rf"(?:{NEEDS}|\bafter|\buntil)(?: all)?(?: of)?(?:$| (?:the following|these)(?: issues| tickets| prs)?"
        r"(?:$| (?:are|have|land|to|being)\b))|\b(?:land|merged?|done|finished|completed?|closed) first$"
    ),
    "files": re.compile(r"\b(?:these|following) (?:files|paths)\b|\bfiles (?:to|that) (?:will |need to )?change"),
    "children": re.compile(r"\b(?:sub-?issues|child issues|children|sub-?tasks)\b|\b(?:split|broken down) into\b"),
}


def topic_introduced(sentence: str) -> Topic:
    """The topic of the list that follows a line such as `This cannot start until these have landed:`."""
    words = sentence[-200:].lower().rstrip(": ").rpartition(". ")[2].replace("n't", " not")
    return topic_of(sentence) or next((topic for topic, known in _INTRODUCES.items() if known.search(words)), "")
