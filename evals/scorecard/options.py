"""The arguments of the commands that read labelled runs."""

from pathlib import Path

from evals.command import Parser
from evals.real_traces.measures import Prices

# What most providers charge for a cache read, and about the least that any does.
PRICES = (Prices(read=0.1), Prices(read=0.025))


def labelled_runs_parser(program: str, description: str | None) -> Parser:
    parser = Parser(prog=program, description=description)
    add = parser.add_argument
    add("traces", type=Path, nargs="+", metavar="FOLDER", help="OpenAI chat transcripts")
    add("--needs", type=Path, required=True, metavar="FOLDER", help="the runs' labels")
    add("--out", type=Path, required=True, metavar="FOLDER")
    return parser
