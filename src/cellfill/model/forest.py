"""Extremely randomised trees with out-of-bag predictions.

Compiled here because a table needs a forest for each column, and pre-training needs half a million of them: on a few
hundred rows, general libraries spend most of their time setting each tree up.
"""

import numpy as np
from numba import njit

IN_BAG, MOST_IN_BAG = 0.65, 24_000
LEFT_OUT = 2000  # rows that get a left-out prediction
TRIES = 14  # random cuts to choose a split from
SHRINK = 2.0  # a node's step away from its parent is damped by SHRINK / (the parent's rows)


class Forest:
    """Splits on the first two columns of `targets`, and averages all of them.

    A prediction is those averages, then the trees' standard deviation for the first. Each column of `x` is offered for
    splits in proportion to its whole number of `tickets`.
    """

    def __init__(
        self, x: np.ndarray, targets: np.ndarray, trees: int, rng: np.random.Generator, tickets: np.ndarray | int = 1
    ) -> None:
        rows, width = x.shape
        in_bag = min(max(1, round(IN_BAG * rows)), MOST_IN_BAG)
        bags = np.array([rng.permutation(rows)[:in_bag] for _ in range(trees)], np.uint32)
        columns, targets = np.ascontiguousarray(x.T, np.float32), np.ascontiguousarray(targets, np.float32)
        offered, seed = np.repeat(np.arange(width), tickets), int(rng.integers(2**62 - 1)) + 1
        tries, smallest = min(TRIES, len(offered)), max(3, int(rows**0.5 / 10))
        *nodes, self.roots, gains = _grow(columns, targets, bags, offered, tries, smallest, seed)
        self.feature, self.threshold, self.left, self.value = nodes
        self.importance = gains / (gains.sum() + 1e-12)
        out = np.ones((trees, rows), np.float32)
        np.put_along_axis(out, bags, 0, axis=1)
        self.out_of_bag = _average(self.leaves(x[:LEFT_OUT]), self.value, out)  # of the first rows

    def predict(self, x: np.ndarray) -> np.ndarray:
        return _average(self.leaves(x), self.value, np.ones((len(self.roots), len(x)), np.float32))

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """The node that each row reaches, as trees x rows."""
        return _descend(np.ascontiguousarray(x, np.float32), self.roots, self.feature, self.threshold, self.left)


@njit(cache=True, nogil=True)
def _average(leaves: np.ndarray, value: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A row that no tree may answer gets the first root's value."""
    outputs = value.shape[1]
    sums, counts = np.zeros((leaves.shape[1], outputs + 1)), np.zeros(leaves.shape[1])
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            leaf, weight = leaves[tree, row], np.float64(weights[tree, row])
            counts[row] += weight
            sums[row, outputs] += weight * value[leaf, 0] * value[leaf, 0]
            for output in range(outputs):
                sums[row, output] += weight * value[leaf, output]
    for row in range(len(sums)):
        count = counts[row]
        for output in range(outputs):
            sums[row, output] = sums[row, output] / count if count else value[0, output]
        sums[row, outputs] = np.sqrt(max(sums[row, outputs] - count * sums[row, 0] ** 2, 0) / max(count - 1, 1))
    return sums


@njit(cache=True, nogil=True)
def _descend(
    x: np.ndarray, roots: np.ndarray, feature: np.ndarray, threshold: np.ndarray, left: np.ndarray
) -> np.ndarray:
    """All rows step down a tree together, without branching, so that the processor overlaps their loads."""
    leaves, moving = np.empty((len(roots), len(x)), np.uint32), np.empty(len(x), np.uint32)
    for tree in range(len(roots)):
        nodes, count = leaves[tree], np.uint64(len(x) if left[roots[tree]] else 0)
        for k in range(len(x)):
            nodes[k], moving[k] = roots[tree], k
        while count:
            still = np.uint64(0)
            for place in range(count):
                row = moving[place]
                node = nodes[row]
                nodes[row] = node = np.uint32(left[node] + (x[row, feature[node]] > threshold[node]))
                moving[still] = row
                still += np.uint64(left[node] != 0)
            count = still
    return leaves


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _grow(
    columns: np.ndarray, targets: np.ndarray, bags: np.ndarray, order: np.ndarray, tries: int, smallest: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Nodes of all trees in flat arrays. A leaf has `left` 0; a right child follows its sibling."""
    width, outputs, in_bag, capacity = len(order), targets.shape[1], bags.shape[1], 2 * bags.size
    feature, left = np.empty(capacity, np.uint16), np.empty(capacity, np.uint32)
    threshold, value = np.empty(capacity, np.float32), np.empty((capacity, outputs), np.float32)
    roots, gains = np.empty(len(bags), np.uint32), np.zeros(len(columns))
    start, stop, parent = np.empty(2 * in_bag, np.int64), np.empty(2 * in_bag, np.int64), np.empty(2 * in_bag, np.int64)
    means = np.empty((2 * in_bag, outputs), np.float32)
    cells, first, second = np.empty(in_bag, np.float32), np.empty(in_bag, np.float32), np.empty(in_bag, np.float32)
    index = np.empty(in_bag, np.uint32)
    state, root = seed, 0
    for tree in range(len(bags)):
        for k in range(in_bag):
            index[k] = bags[tree, k]
        roots[tree], start[0], stop[0], node, nodes = root, 0, in_bag, -1, 1
        while node + 1 < nodes:
            node += 1
            begin, size = np.uint64(start[node]), np.uint64(stop[node] - start[node])
            for output in range(outputs):
                total = np.float32(0)
                for i in range(size):
                    total += targets[index[begin + i], output]
                means[node, output] = value[root + node, output] = total / size
                if node:
                    up = parent[node]
                    step = (means[node, output] - means[up, output]) / (1 + SHRINK / (stop[up] - start[up]))
                    value[root + node, output] = value[root + up, output] + step
            left[root + node], best = 0, 1e-9
            if size <= smallest:
                continue
            for i in range(size):
                first[i] = targets[index[begin + i], 0] - means[node, 0]
                second[i] = targets[index[begin + i], 1] - means[node, 1]
            tried = 0
            for k in range(width):
                state = state * 6364136223846793005 + 1442695040888963407
                other = k + (((state >> 48) & 0xFFFF) * (width - k) >> 16)
                order[k], order[other] = order[other], order[k]
                j = np.uint64(order[k])
                low, high = np.float32(1e30), np.float32(-1e30)
                for i in range(size):
                    cell = cells[i] = columns[j, index[begin + i]]
                    low, high = min(low, cell), max(high, cell)
                if high - low < 1e-5:
                    continue
                cut = np.float32(low + (high - low) * (0.05 + 0.9 * ((state >> 32) & 0xFFFF) / 65536))
                count, sum_first, sum_second = np.float32(0), np.float32(0), np.float32(0)
                for i in range(size):
                    side = np.float32(cells[i] <= cut)
                    count += side
                    sum_first += side * first[i]
                    sum_second += side * second[i]
                gain = (sum_first**2 + sum_second**2) * size / (count * (size - count))
                if gain > best:
                    best, feature[root + node], threshold[root + node] = float(gain), j, cut
                tried += 1
                if tried == tries:
                    break
            if best > 1e-9:
                j, cut, middle = np.uint64(feature[root + node]), threshold[root + node], begin
                for i in range(begin, begin + size):
                    row = index[i]
                    index[i], index[middle] = index[middle], row
                    middle += np.uint64(columns[j, row] <= cut)
                gains[j] += best * size / (size + 20.0)  # small nodes split on noise
                left[root + node], parent[nodes], parent[nodes + 1] = root + nodes, node, node
                start[nodes], stop[nodes], start[nodes + 1], stop[nodes + 1] = begin, middle, middle, begin + size
                nodes += 2
        root += nodes
    return feature[:root].copy(), threshold[:root].copy(), left[:root].copy(), value[:root].copy(), roots, gains
