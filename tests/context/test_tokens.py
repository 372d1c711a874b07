import base64
import hashlib
import os
import random
import subprocess
import sys
import threading
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stateplane import StatePlaneError
from stateplane_core.context import tokens
from stateplane_core.context.tokens import counter, estimate
from tests.shared_data import REPOSITORY, messages_in, needs_shared_data, trajectory_paths

VOCABULARIES = REPOSITORY / ".cache" / "tiktoken"
RNG = random.Random(7)


def drawn(first, last):
    return "".join(chr(RNG.randint(first, last)) for _ in range(400))


SAMPLES = {
    "code": "def total(items):\n    return sum(item.price * item.count for item in items)\n" * 9,
    "prose": "The parser now keeps the original error, and the command line prints it. " * 9,
    "hashes": "\n".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(20)),
    "base64": base64.b64encode(RNG.randbytes(900)).decode(),
    "uuids": " ".join(str(uuid.UUID(bytes=RNG.randbytes(16))) for _ in range(20)),
    "digits": drawn(48, 57),
    "columns": " ".join(drawn(48, 57)),
    "letters": drawn(97, 122),
    "chinese": "解析器现在保留原始错误。" * 30,
    "rare han": drawn(0x4E00, 0x9FFF),
    "kana": drawn(0x3041, 0x30FE),
    "hangul": drawn(0xAC00, 0xD7A3),
    "cyrillic": "Тесты снова проходят после исправления. " * 20,
    "emoji": drawn(0x1F300, 0x1F64F),
    "joined emoji": "👨\u200d👩\u200d👧" * 50,
    "boxes": ("┌" + "─" * 40 + "┐\n│ ok │\n") * 10,
    "spaces": " " * 5000,
    "newlines": "\n" * 5000,
    "mixed white space": " \t \r\n" * 500,
    "colours": "\x1b[31mFAILED\x1b[0m " * 50,
}


@pytest.fixture(params=["cl100k_base", "o200k_base"])
def exact(request, monkeypatch):
    if len(list(VOCABULARIES.glob("?" * 40))) < 2:
        pytest.skip("the tiktoken vocabularies are not in .cache/tiktoken")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(VOCABULARIES))
    return counter(request.param)


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_errs_high(exact, kind):
    assert estimate(SAMPLES[kind]) >= exact(SAMPLES[kind])


@needs_shared_data
def test_on_real_runs_the_estimate_is_close_and_seldom_low(exact):
    texts = [m["content"] for path in trajectory_paths()[1::4] for m in messages_in(path)]
    counts = [(estimate(text), exact(text)) for text in texts if text]
    assert 1.05 < sum(ours for ours, _ in counts) / sum(true for _, true in counts) < 1.25
    assert sum(ours < true for ours, true in counts) < len(counts) / 100


@given(*[st.text() | st.text(" \n\r\tab─█é1")] * 2)
def test_joining_two_texts_costs_at_most_one_more(first, second):
    assert estimate(f"{first}\n{second}") <= estimate(first) + estimate(second) + 1


def test_only_the_empty_text_is_free():
    assert estimate("") == 0
    assert min(estimate(text) for text in (" ", "\n", "a", "──", "\ud800")) >= 1


def test_no_pair_is_lost_between_chunks(monkeypatch):
    text = "\n".join(SAMPLES.values())
    whole = estimate(text)
    monkeypatch.setattr(tokens, "_CHUNK", 7)
    assert estimate(text) == whole


def test_tiktoken_takes_any_text(exact):
    assert exact("<|endoftext|>") > 1
    assert exact("a\ud800b") == exact("a\ufffdb")
    assert 7000 < exact(" " * 1_000_000) < 9000


def test_a_long_text_counts_as_in_tiktoken(exact):
    import tiktoken

    text = (SAMPLES["code"] + SAMPLES["prose"] + SAMPLES["hashes"]) * 20
    assert counter("gpt-4o")(text) == len(tiktoken.get_encoding("o200k_base").encode(text))


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(StatePlaneError, match=r'unknown tokenizer "claude".*estimate.*o200k_base'):
        counter("claude")


@pytest.mark.parametrize("cause", ["no route", "no answer"])
def test_a_vocabulary_that_cannot_be_fetched_is_a_clear_error(monkeypatch, tmp_path, cause):
    done = threading.Event()

    def download(address):
        if cause == "no answer":
            done.wait(60)
        raise OSError("no route")

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.load.read_file", download)
    if cause == "no answer":
        monkeypatch.setattr(tokens, "_DOWNLOAD_SECONDS", 0.05)
    with pytest.raises(StatePlaneError, match=f"r50k_base.*{cause}.*TIKTOKEN_CACHE_DIR"):
        counter("r50k_base")
    done.set()
    for thread in threading.enumerate():
        if thread.name == "stateplane-tiktoken":
            thread.join()


def test_another_process_gets_the_same_estimate_without_tiktoken():
    code = (
        "import sys; from stateplane_core.context.tokens import counter\n"
        f"print(counter('estimate')({SAMPLES['base64']!r}), 'tiktoken' in sys.modules)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "5"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.split() == [str(estimate(SAMPLES["base64"])), "False"]
