"""Which queries the strategies still work on. No verdict depends on this."""

from collections import defaultdict
from collections.abc import Iterable

from ..kernel.queries import Query
from .paths import PathReplayer, SearchNode


class QueryTracker:
    def __init__(self, replayer: PathReplayer) -> None:
        self.replayer, self.checker = replayer, replayer.checker
        self.open: dict[Query, None] = {}
        self.witnesses: dict[Query, SearchNode] = {}

        self._by_check: dict[str, list[Query]] = defaultdict(list)

    def add_queries(self, queries: Iterable[Query]) -> None:
        for query in queries:
            self.open[query] = None
            self._by_check[query.check_id].append(query)

    def submit_witness(self, query: Query, node: SearchNode) -> bool:
        """A run counts only if the interpreter replays it and agrees that it gets there."""
        self.replayer.replay_node(node)
        if not (node.execution and self.checker.submit_execution(query, node.execution)):
            return False
        self.witnesses[query] = node
        self.open.pop(query, None)
        if not query.expect_reachable:
            self.drop_check(query.check_id)
        return True

    def drop_check(self, check: str) -> None:
        """The check is decided, so the rest of its queries no longer matter."""
        for query in self._by_check[check]:
            self.open.pop(query, None)
