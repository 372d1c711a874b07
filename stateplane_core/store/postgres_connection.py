"""A psycopg connection with a short path for the statement that every append sends.

A cursor adapts each value and polls in steps, which is much of an append's cost to the client.
"""

import select
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import psycopg
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult


class Connection(psycopg.Connection[Any]):
    @cached_property
    def _statement_names(self) -> dict[str, bytes]:
        return {}

    def count_changes(self, sql: str, values: Sequence[object]) -> int:
        """Run a statement whose `$n` are texts, numbers or None, and count the rows it wrote."""
        texts = [None if value is None else str(value).encode() for value in values]
        if any(b"\0" in text for text in texts if text):
            # libpq would cut the text there.
            raise psycopg.DataError("PostgreSQL text cannot hold a NUL character")
        if not (name := self._statement_names.get(sql)):
            name = b"stateplane_%d" % len(self._statement_names)
            self.pgconn.send_prepare(name, sql.encode())
            self._answer()
            self._statement_names[sql] = name
        self.pgconn.send_query_prepared(name, texts)
        return self._answer().command_tuples or 0

    def _answer(self) -> PGresult:
        while self.pgconn.flush():
            self._wait(to_send=True)
        # The commit can still fail after the statement has reported, so all results count.
        results = list(iter(self._next_result, None))
        for result in results:
            if result.status != ExecStatus.COMMAND_OK:
                raise error_from_result(result)
        return results[0]

    def _next_result(self) -> PGresult | None:
        # libpq's own wait would be deaf to Ctrl-C, and would stop every other thread.
        while self.pgconn.is_busy():
            self._wait()
        return self.pgconn.get_result()

    def _wait(self, *, to_send: bool = False) -> None:
        socket = self.pgconn.socket
        if hasattr(select, "poll"):
            poller = select.poll()
            poller.register(socket, select.POLLIN | (select.POLLOUT if to_send else 0))
            poller.poll()
        else:
            select.select([socket], [socket] if to_send else [], [])
        self.pgconn.consume_input()
