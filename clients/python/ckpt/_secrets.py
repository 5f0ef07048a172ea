"""Masks what looks like a secret in the words of a command, or in a config."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

MASK = "***"

# A name is split into its words, so that `token` is found in `--hub_token`, and not in `--tokenizer` or `--max_tokens`.
NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SECRET_ANYWHERE = re.compile(r"passw(or)?d|passphrase|secret|credential|webhook|api[_.-]?key")
SECRET_LAST = re.compile(
    r".*token|(access|auth|private|wandb)?key|pass|pwd?|pat|jwt|auth|authorization|bearer|cookie|dsn|sig|signature"
)
# Before `token`, `key` or `pass`, these make it a term of machine learning: `--eos_token`, `--text_key`.
HARMLESS_BEFORE = re.compile(
    r"bos|eos|eot|pad|unk|sep|cls|mask|start|end|stop|special|placeholder|initializer|per|next|first|last"
    r"|text|image|label|input|output|target|prompt|json|metric|sort|forward|backward|single|second"
)

# What takes the next word as its value: a flag, or a dotted name as in `HUB.TOKEN VALUE`, but not `secrets.yaml`.
OPTION = re.compile(r"-.*|[\w.]+\.\w*(token|key|password|secret)", re.IGNORECASE)

# NAME=VALUE and NAME: VALUE inside a word, as in a URL's query, JSON or a header, and a flag in a quoted command.
INNER_NAME = re.compile(r"""(?<![\w.-])(?:([\w.-]+)\\?["']?\s*[=:]\s*|(--?\w[\w.-]*)\s+(?!--))""")
# A list or an object takes the rest of the word with it, since its end cannot be found without knowing the language.
INNER_VALUE = re.compile(r"""(?i:(?:bearer|basic|token)\s+)?(?:"(?:\\.|[^"\\])*"|'[^']*'|(?s:[\[{].*)|[^\s&]+)""")
# A password may hold `/` and `@`, but `host:8470/run@best` has none.
URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/:@\[]*:(?!\d+/)\S*|[^\s/]+)(?=@)")
KNOWN_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:ckpt|hf|gh[pousr]|gsk|npm)_[A-Za-z0-9]{30,}"
    r"|(?:sk-|github_pat_|glpat-|pypi-|xox[abeprs]-|xapp-|wandb_v1_|whsec_|AIza|ya29\.)[\w+=-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|(?<=hooks\.slack\.com/)[\w/]+"
    r")"
)


def masked(words: Iterable[str]) -> Iterator[str]:
    """Each word of a command, with its secrets replaced. The time grows with the square of a word's length."""
    follows_secret_flag = False
    for word in words:
        name, equals, _ = word.partition("=")
        names_secret = bool(re.fullmatch(r"[+~-]*\w[\w./@-]*", name)) and is_secret(name)
        if follows_secret_flag and not word.startswith("--"):  # or else that flag was a switch
            yield MASK
        elif names_secret and equals:
            yield f"{name}={MASK}"
        else:
            yield _mask_named_values(KNOWN_TOKEN.sub(MASK, URL_CREDENTIALS.sub(MASK, word)))
        follows_secret_flag = names_secret and not equals and bool(OPTION.fullmatch(name))


def is_secret(name: str) -> bool:
    before, last = ["", "", *(word.lower() for word in NAME_WORD.findall(name))][-2:]
    if SECRET_ANYWHERE.search(name.lower()):
        return True
    return bool(SECRET_LAST.fullmatch(last)) and not HARMLESS_BEFORE.fullmatch(before)


def _mask_named_values(word: str) -> str:
    position = 0
    while name := INNER_NAME.search(word, position):
        position = name.end()
        if is_secret(name[1] or name[2]) and (value := INNER_VALUE.match(word, position)):
            word = word[:position] + MASK + word[value.end() :]
    return word
