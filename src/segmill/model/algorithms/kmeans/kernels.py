"""The compiled loops of k-means.

Rows are copied into float32 tiles of shape (features, TILE), so that one vector holds one feature
of many rows. Tiles only find the rows that may change label. Near-ties and all sums are worked out
in float64 from the rows themselves, so rounding never decides a label.
"""

import math
from typing import Any

import numpy as np

from segmill.model.algorithms.kmeans.lanes import (
    add,
    at_most_bits,
    differing_bits,
    fma,
    load,
    maximum,
    minimum,
    multiply,
    prefetch,
    splat,
    store,
    subtract,
    trailing_zeros,
    where_less,
)
from segmill.model.algorithms.kmeans.tiles import BATCH, COUNT, HALF_TILE, TILE, WEIGHT, Array
from segmill.runtime.compiling import kernel

FAR = np.float32(3e38)
_EPSILON = float(np.finfo(np.float32).eps)
_UNDERFLOW = 1e-35


@kernel
def fill_tiles(x: Array, origin: Array, tiles: Array, reach: Array, lanes: Array) -> None:
    """Copy rows, less the origin, and note the length of each tile's longest row."""
    n, d = x.shape
    for t in range(len(tiles)):
        for j in range(d):
            shift = origin[j]
            for i in range(TILE if (t + 1) * TILE <= n else n - t * TILE):
                tiles[t, j, np.uintp(i)] = x[np.uintp(t * TILE + i), j] - shift
        squares = splat(np.float32(0))
        for j in range(d):
            values = load(tiles, (t * d + j) * TILE)
            squares = fma(values, values, squares)
        store(lanes, 0, squares)
        longest = lanes[0]
        for i in range(TILE):
            longest = lanes[i] if lanes[i] > longest else longest
        reach[t] = math.sqrt(longest)


@kernel
def reassign(rows: Any, state: Any, scratch: Any, first: int, last: int) -> None:
    """Move the rows of some blocks to their nearest centres, and keep each block's sums in step.

    Centres are ranked two at a time by |c|²/2 - x·c, so `terms` is padded with a far centre.
    """
    x, weights, origin, tiles, reach, edges = rows
    centres, labels, sums = state
    terms, lanes, to_move = scratch
    n, (k, d) = len(x), centres.shape
    shortest, longest = math.inf, 0.0
    for c in range(k):
        square = 0.0
        for j in range(d):
            term = origin[j] - centres[c, j]
            terms[c, j] = term
            square += term * term
        terms[c, d] = square / 2
        length = math.sqrt(square)
        shortest = length if length < shortest else shortest
        longest = length if length > longest else longest
    terms[k, d] = FAR
    for block in range(first, last):
        found = 0
        for t in range(edges[block], edges[block + 1]):
            best = second = splat(FAR)
            nearest = splat(np.float32(0))
            for c in range(0, k, 2):
                even, odd = np.uintp(c), np.uintp(c + 1)
                p, q = splat(terms[even, d]), splat(terms[odd, d])
                for j in range(d):
                    values = load(tiles, (t * d + j) * TILE)
                    p = fma(values, splat(terms[even, j]), p)
                    q = fma(values, splat(terms[odd, j]), q)
                nearest = where_less(p, best, splat(np.float32(c)), nearest)
                second, best = minimum(maximum(p, best), second), minimum(p, best)
                nearest = where_less(q, best, splat(np.float32(c + 1)), nearest)
                second, best = minimum(maximum(q, best), second), minimum(q, best)
            # A centre further out than this is nearest to no row of the tile.
            length = 2 * reach[t] + shortest
            length = length if length < longest else longest
            rounding_error = (d + 4) * _EPSILON * length * (length / 2 + reach[t]) + _UNDERFLOW
            tied = at_most_bits(subtract(second, best), splat(np.float32(rounding_error)))
            pending = tied | differing_bits(nearest, load(labels, t * TILE))
            store(lanes, 0, nearest)
            while pending:
                i = trailing_zeros(pending)
                pending &= pending - 1
                row = t * TILE + i
                prefetch(x, row * d)
                prefetch(x, row * d + d - 1)
                to_move[found, 0] = row
                to_move[found, 1] = -1 if tied >> i & 1 else np.intp(lanes[i])
                found += row < n
            if found < BATCH and t + 1 < edges[block + 1]:
                continue
            for s in range(found):
                at, new = np.uintp(to_move[s, 0]), to_move[s, 1]
                if new < 0:
                    new, least = 0, math.inf
                    for c in range(k):
                        square = 0.0
                        for j in range(d):
                            term = x[at, j] - centres[c, j]
                            square += term * term
                        if square < least:
                            new, least = c, square
                old, weight = np.intp(labels[at]), weights[at]
                labels[at] = new
                if new == old or weight == 0:
                    continue
                for j in range(d):
                    sums[block, new, j] += weight * x[at, j]
                sums[block, new, WEIGHT] += weight
                sums[block, new, COUNT] += 1
                if old >= 0:
                    for j in range(d):
                        sums[block, old, j] -= weight * x[at, j]
                    sums[block, old, WEIGHT] -= weight
                    sums[block, old, COUNT] -= 1
            found = 0


@kernel
def iterate(rows: Any, state: Any, scratch: Any, steps: int, tolerance: float) -> tuple[int, bool]:
    """Move centres to their means and rows to their centres, in turn, ending on the centres.

    Returns the steps taken and whether the centres have converged. Stops at an empty cluster.
    """
    centres, _, sums = state
    blocks, (k, d) = len(sums), centres.shape
    for step in range(steps):
        if step:
            reassign(rows, state, scratch, np.intp(0), blocks)
        for c in range(k):
            count = 0.0
            for block in range(blocks):
                count += sums[block, c, COUNT]
            if step and count == 0:
                return step, False
        shift = 0.0
        for c in range(k):
            weight = count = 0.0
            for block in range(blocks):
                weight += sums[block, c, WEIGHT]
                count += sums[block, c, COUNT]
            for j in range(d if count and weight > 0 else 0):
                total = 0.0
                for block in range(blocks):
                    total += sums[block, c, j]
                move = total / weight - centres[c, j]
                shift += move * move
                centres[c, j] = total / weight
        if shift <= tolerance:
            return step + 1, True
    return steps, False


@kernel
def plus_plus(
    tiles: Array, weights: Array, draws: Array, chosen: Array, costs: Array, lanes: Array
) -> None:
    """Greedy k-means++. Each row of `draws` holds rising numbers in [0, 1), one for each trial.

    `costs[0]` is each row's weight × squared distance to the seeds so far, and `costs[1:]` what
    that would be after each trial.
    """
    d, size = tiles.shape[1], len(weights)
    total = 0.0
    for row in range(size):
        costs[0, row] = FAR
        total += weights[row]
    for c in range(len(draws)):
        odds = costs[0] if c else weights
        row, passed, least, winner = 0, 0.0, math.inf, 1
        for trial in range(1, draws.shape[1] + 1 if c else 2):
            while row < size - 1 and passed + odds[row] <= draws[c, trial - 1] * total:
                passed += odds[row]
                row += 1
            home, lane, cost = row // TILE, row % TILE, splat(np.float32(0))
            for t in range(len(tiles)):
                squares = splat(np.float32(0))
                for j in range(d):
                    gap = subtract(load(tiles, (t * d + j) * TILE), splat(tiles[home, j, lane]))
                    squares = fma(gap, gap, squares)
                squares = minimum(multiply(squares, load(weights, t * TILE)), load(costs, t * TILE))
                store(costs, trial * size + t * TILE, squares)
                cost = add(cost, squares)
            store(lanes, 0, cost)
            remaining = 0.0
            for i in range(TILE):
                remaining += lanes[i]
            if remaining < least:
                least, winner, chosen[c] = remaining, trial, row
        total = least
        for at in range(0, size, TILE):
            store(costs, at, load(costs, winner * size + at))


@kernel
def nearest_two(
    x: Array, centres: Array, offsets: Array, manhattan: bool, tile: Array, results: Any
) -> None:
    """Each row's nearest centre, the cost of it and, if there is room, that of the runner-up.

    Features are summed in order, in float64 and without fused steps, as a SQL engine sums them.
    """
    labels, costs, runners_up = results
    n, (k, d) = len(x), centres.shape
    zero = splat(0.0)
    for start in range(0, n, HALF_TILE):
        size = HALF_TILE if start + HALF_TILE <= n else n - start
        for j in range(d):
            for i in range(size):
                tile[j, i] = x[np.uintp(start + i), j]
        best = second = cost = splat(math.inf)
        nearest = zero
        for c in range(k):
            total = zero
            for j in range(d):
                gap = subtract(load(tile, j * HALF_TILE), splat(centres[c, j]))
                if manhattan:
                    total = add(total, maximum(gap, subtract(zero, gap)))
                else:
                    total = add(total, multiply(gap, gap))
            score = add(total, splat(offsets[c]))
            nearest = where_less(score, best, splat(np.float64(c)), nearest)
            cost = where_less(score, best, total, cost)
            second, best = minimum(maximum(score, best), second), minimum(score, best)
        store(tile, d * HALF_TILE, nearest)
        store(tile, (d + 1) * HALF_TILE, cost)
        store(tile, (d + 2) * HALF_TILE, second)
        for i in range(size):
            labels[np.uintp(start + i)] = tile[d, i]
            costs[np.uintp(start + i)] = tile[d + 1, i]
        for i in range(size if len(runners_up) else 0):
            runners_up[np.uintp(start + i)] = tile[d + 2, i]
