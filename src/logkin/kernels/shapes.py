"""The shape of a graph, from its lists. List `i` is `items[starts[i]:starts[i + 1]]`."""

from logkin.kernels.declare import Codes, Numbers, helper, kernel


@helper
def _root(parents: Codes, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = int(parents[node])
    return node


@kernel
def join_components(starts: Numbers, items: Codes, nodes: int, parents: Codes) -> int:
    """`parents` starts with each node itself, and ends with the first node of its component."""
    for node in range(nodes):
        for at in range(starts[node], starts[node + 1]):
            mine, theirs = _root(parents, node), _root(parents, int(items[at]))
            parents[max(mine, theirs)] = min(mine, theirs)
    for node in range(nodes):
        parents[node] = _root(parents, node)
    return 0


@kernel
def count_triangles(starts: Numbers, items: Codes, nodes: int, listed_by: Codes) -> int:
    """The number of triangles in lists that have each link once, and no cycle. `listed_by` starts as zeros."""
    count = 0
    for node in range(nodes):
        for at in range(starts[node], starts[node + 1]):
            listed_by[items[at]] = node + 1
        for at in range(starts[node], starts[node + 1]):
            for place in range(starts[items[at]], starts[items[at] + 1]):
                count += listed_by[items[place]] == node + 1
    return count
