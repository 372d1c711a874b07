"""The forms in which results are written. The same values always give the same bytes."""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from evals.errors import EvalError

Row = Mapping[str, Any]


def rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4) + 0.0
    if hasattr(value, "_asdict"):
        return rounded(value._asdict())
    if isinstance(value, Mapping):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [rounded(item) for item in value]
    return value


def as_json(value: object) -> str:
    return json.dumps(rounded(value), indent=1) + "\n"


def as_json_lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(rounded(row), separators=(",", ":")) + "\n" for row in rows)


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rounded(rows))
    return text.getvalue()


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def page(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def findings_in(report: str) -> str:
    """The list under a report's first heading, for the terminal."""
    return report.partition("## Findings\n\n")[2].partition("\n\n")[0].replace("**", "")


def check_writable(out: Path) -> None:
    """Called before a long run, so that it does not fail at its end."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise EvalError(f"cannot write to {out}: {nearest} is not a writable folder. Change --out.")


def write(out: Path, files: Mapping[str, str], metadata: Row) -> None:
    """Replace the files of an earlier run in this folder, which its metadata lists."""
    files = {**files, "metadata.json": as_json({**metadata, "files": sorted(files)})}
    earlier = _written_before(out)
    write_texts(out, files, remove=earlier - files.keys())


def write_texts(out: Path, files: Mapping[str, str], remove: Iterable[str] = ()) -> None:
    try:
        for name, text in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / f"{name}.new").write_text(text, encoding="utf-8", newline="\n")
        for name in files:
            (out / f"{name}.new").replace(out / name)
        for name in remove:
            if (out / name).resolve().is_relative_to(out.resolve()):
                (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise EvalError(f"cannot write to {out}: {error}. Change --out.") from None


def _written_before(out: Path) -> set[str]:
    try:
        metadata = json.loads((out / "metadata.json").read_text(encoding="utf-8"))
        return set(map(str, metadata["files"])) if metadata["command"].count(" evals.") else set()
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
