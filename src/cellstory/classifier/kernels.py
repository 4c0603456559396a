"""Loops over the stored values of sparse rows, given as CSR arrays (starts, columns, values).

numba compiles them on a user's first call, so they call no numpy function that it must compile too.
"""

import numpy as np

from cellstory._utils.compiled import compiled

_compiled = compiled(nogil=True, fastmath={"reassoc", "contract", "arcp", "nsz"})


@_compiled
def measure(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per row, of its values, all positive, in the columns whose 64-bit token is not 0.

    Gives the sums of their tokens, and (3, rows): their sum, their least, and the share of them
    that is the least.
    """
    keys, out = np.zeros(len(starts) - 1, np.uint64), np.zeros((3, len(starts) - 1), np.float32)
    own = np.zeros((1, len(tokens) + 1), np.float32)[0]
    bits = own.view(np.uint32)  # in the order of the values, and their minimum is vectorised
    for row in range(len(keys)):
        key = held = np.uint64(0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            token, own[held] = tokens[np.uint32(columns[at])], values[at]
            key += token
            held += np.uint64(token != 0)
        total, least, ties = np.float32(0), np.uint32(2**31), np.uint32(0)
        for at in range(held):
            total += own[at]
            least = min(least, bits[at])
        for at in range(held):
            ties += np.uint32(bits[at] == least)
        keys[row], bits[0] = key, least
        out[0, row], out[1, row], out[2, row] = total, own[0], ties / held if held else 1
    return keys, out


@_compiled
def product(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Sparse (rows, n) times dense (n, units)."""
    out = np.zeros((len(starts) - 1, weights.shape[1]), np.float32)
    for row in range(len(out)):
        own, at, end = out[row], starts[row], starts[row + 1]
        while at + 4 <= end:  # four weight rows for each load and store of the sum
            a, b = weights[columns[at]], weights[columns[at + 1]]
            c, d = weights[columns[at + 2]], weights[columns[at + 3]]
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for unit in range(len(own)):
                own[unit] += p * a[unit] + q * b[unit] + r * c[unit] + s * d[unit]
            at += 4
        for last in range(at, end):
            a, p = weights[columns[last]], values[last]
            for unit in range(len(own)):
                own[unit] += p * a[unit]
    return out


@_compiled
def projections(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """(3, cells) products with two directions, and weighted lengths.

    Each cell's row of the (rows, columns, 3) `table` holds the directions and the weights.
    """
    out = np.zeros((3, len(rows)), np.float32)
    for cell in range(len(rows)):
        own, squares = table[rows[cell]], np.float32(1e-9)
        first = second = np.float32(0)
        for at in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            column, value = np.uint32(columns[at]), values[at]
            first += own[column, 0] * value
            second += own[column, 1] * value
            squares += own[column, 2] * value * value
        out[0, cell], out[1, cell], out[2, cell] = first, second, np.sqrt(squares)
    return out


@_compiled
def masked_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    masks: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """`product`, over the columns that each cell's row of (rows, n) `masks` holds."""
    out = np.zeros((len(rows), weights.shape[1]), np.float32)
    for cell in range(len(rows)):
        own, mask = out[cell], masks[rows[cell]]
        for at in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            column = np.uint32(columns[at])
            if mask[column]:
                for unit in range(len(own)):
                    own[unit] += values[at] * weights[column, unit]
    return out


@_compiled
def dense_projections(
    values: np.ndarray,
    ceilings: np.ndarray,
    directions: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """`projections` on one direction, of dense values that are held to their row of `ceilings`."""
    out = np.zeros((2, len(rows)), np.float32)
    for cell in range(len(rows)):
        own, direction, weight = values[cell], directions[rows[cell]], weights[rows[cell]]
        ceiling, along, squares = ceilings[rows[cell]], np.float32(0), np.float32(1e-9)
        for column in range(len(own)):
            value = own[column] if own[column] < ceiling[column] else ceiling[column]
            along += value * direction[column]
            squares += value * value * weight[column]
        out[0, cell], out[1, cell] = along, np.sqrt(squares)
    return out
