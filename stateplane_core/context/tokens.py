"""Counting tokens: an offline estimate that errs high, or tiktoken."""

from collections.abc import Callable


def estimate(text: str) -> int:
    return -(-len(text.encode("utf-8", "surrogatepass")) // 3)


def counter(tokenizer: str) -> Callable[[str], int]:
    if tokenizer == "estimate":
        return estimate
    import tiktoken

    known = tokenizer in tiktoken.list_encoding_names()
    encoding = (tiktoken.get_encoding if known else tiktoken.encoding_for_model)(tokenizer)
    return lambda text: len(encoding.encode_ordinary(text))
