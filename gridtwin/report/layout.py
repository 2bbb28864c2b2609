"""A place for each node of a network: sources on the left, and feeders running to the right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Cell = tuple[int, int]  # column and row


class Link(NamedTuple):
    """What joins two nodes. An open one is only followed where nothing else leads on."""

    ends: tuple[str, str]
    is_open: bool = False


class Layout(NamedTuple):
    """Each node's cell, and the number of the link to its parent."""

    cells: dict[str, Cell]
    parents: dict[str, int]


def lay_out(roots: Iterable[str], links: Sequence[Link]) -> Layout:
    """Grow a tree from each root that no earlier one has reached, and stack the trees."""
    around = defaultdict(list)
    for number, link in enumerate(links):
        for here, there in (link.ends, link.ends[::-1]):
            around[here].append((there, number, link.is_open))
    trees: list[dict[str, list[str]]] = []
    tree_of: dict[str, dict[str, list[str]]] = {}
    parents: dict[str, int] = {}

    def grow(root: str, tree: dict[str, list[str]]) -> None:
        tree[root], tree_of[root], order = [], tree, [root]
        for node in order:
            for other, number, is_open in around[node]:
                if not is_open and other not in tree_of:
                    tree[other], tree_of[other], parents[other] = [], tree, number
                    tree[node].append(other)
                    order.append(other)

    for root in (root for root in roots if root not in tree_of):
        if tie := next((x for x in around[root] if x[0] in tree_of), None):
            tree_of[tie[0]][tie[0]].append(root)
            parents[root] = tie[1]
        else:
            trees.append({})
        grow(root, tree_of[tie[0]] if tie else trees[-1])
    cells, free_row = dict[str, Cell](), 0
    for own in map(_cells_of_tree, trees):
        cells |= {node: (column, free_row + row) for node, (column, row) in own.items()}
        free_row += 1 + max(row for _, row in own.values())
    return Layout(cells, parents)


def _cells_of_tree(children: dict[str, list[str]]) -> dict[str, Cell]:
    """Lay out nodes that come after their parents. A feeder's longest branch keeps its row."""
    reach: dict[str, int] = {}
    for node in reversed(children):
        reach[node] = 1 + max((reach[child] for child in children[node]), default=0)
    root, cells = next(iter(children)), {}
    free_rows = [0] * reach[root]  # by column
    waiting: list[tuple[str, int, int | None]] = [(root, 0, None)]
    while waiting:
        node, column, row = waiting.pop()
        if row is None:
            span = slice(column, column + reach[node])
            row = max(free_rows[span])
            free_rows[span] = [row + 1] * reach[node]
        cells[node] = column, row
        ranked = sorted(children[node], key=reach.__getitem__, reverse=True)[::-1]
        waiting += [(child, column + 1, row if child == ranked[-1] else None) for child in ranked]
    return cells
