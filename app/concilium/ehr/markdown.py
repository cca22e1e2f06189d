"""Users' text inside the Markdown of a card or a note."""

import re

# What a renderer may turn into a link, a mention or an emoji, escaped or not.
_ADDRESS = re.compile(r"@|\w\.[^\W\d]|:\S*[^\W\d]|:/")
_MARKUP = re.compile(r"[\\`*~\[\]|$]|<(?![\d=-])|&(?=#|\w+;)|(?<![^\W_])_|_(?![^\W_])")
# What opens a quotation, a heading, a list or a rule at the start of a line.
_OPENER = re.compile(r"^(\d*)((?<!\d)[>#+-]|(?<=\d)[.)](?= |$))")


def as_text(text: str) -> str:
    """Markdown that shows `text` on one line, and makes no link, image or HTML of it.

    An address is set as code: GitHub's dialect links it even when it is escaped.
    """
    return _OPENER.sub(r"\1\\\2", " ".join(map(_word, text.split())))


def _word(word: str) -> str:
    if _ADDRESS.search(word):
        return "`" + word.replace("`", "'") + "`"
    return _MARKUP.sub(r"\\\g<0>", word)
