"""3x3 matrices by their cyclic diagonals: entry (i, i + k mod 3) is part i of diagonal k.

A product with a vector then starts with the main diagonal, and for most blocks ends there.
"""

from ..simd.values import (
    Triple,
    any_lane,
    kernel,
    parts,
    rare_kernel,
    seldom,
    total,
    triple,
    zero_like,
)
from .state import MatrixBlock

Matrix = tuple[Triple, Triple, Triple]


@kernel
def _next(x: Triple) -> Triple:
    first, second, third = parts(x)
    return triple(second, third, first)


@kernel
def _previous(x: Triple) -> Triple:
    first, second, third = parts(x)
    return triple(third, first, second)


@kernel
def plus_product(base: Triple, block: MatrixBlock, x: Triple) -> Triple:
    result = base + block.main * x
    if seldom(block.is_coupled):
        result = result + (block.above * _next(x) + block.below * _previous(x))
    return result


@kernel
def plus_transposed_product(base: Triple, block: MatrixBlock, x: Triple) -> Triple:
    result = base + block.main * x
    if seldom(block.is_coupled):
        result = result + (_previous(block.above * x) + _next(block.below * x))
    return result


@kernel
def load(block: MatrixBlock) -> Matrix:
    return block.main, block.above, block.below


@rare_kernel
def store(block: MatrixBlock, matrix: Matrix) -> None:
    main, above, below = matrix
    block.main, block.above, block.below = main, above, below
    block.is_coupled = any_lane(total(above * above + below * below) > 0.0)


@rare_kernel
def add(block: MatrixBlock, sign: float, matrix: Matrix) -> None:
    block.main += sign * matrix[0]
    block.above += sign * matrix[1]
    block.below += sign * matrix[2]


@kernel
def diagonal(main: Triple) -> Matrix:
    return main, zero_like(main), zero_like(main)


@kernel
def symmetric(first: Triple, second: Triple, third: Triple) -> Matrix:
    """Return the symmetric matrix with these columns."""
    m00, m01, m02 = parts(first)
    _, m11, m12 = parts(second)
    m22 = parts(third)[2]
    return triple(m00, m11, m22), triple(m01, m12, m02), triple(m02, m01, m12)


@kernel
def transposed(matrix: Matrix) -> Matrix:
    return matrix[0], _next(matrix[2]), _previous(matrix[1])


@rare_kernel
def product(a: Matrix, b: Matrix) -> Matrix:
    return (
        a[0] * b[0] + a[1] * _next(b[2]) + a[2] * _previous(b[1]),
        a[0] * b[1] + a[1] * _next(b[0]) + a[2] * _previous(b[2]),
        a[0] * b[2] + a[1] * _next(b[1]) + a[2] * _previous(b[0]),
    )


@rare_kernel
def inverse_factors(matrix: Matrix) -> tuple[Matrix, Matrix]:
    """Return U and diagonal D such that U' D U is the inverse of a symmetric matrix.

    A breaker with one pole open spans thirteen decades; the plain inverse would lose them all.
    """
    m00, m11, m22 = parts(matrix[0])
    m01, m12, m02 = parts(matrix[1])
    l10, l20 = m01 / m00, m02 / m00
    d1, rest = m11 - l10 * m01, m12 - l20 * m01
    l21 = rest / d1
    d2 = m22 - l20 * m02 - l21 * rest
    pivots = triple(m00, d1, d2)
    unit = zero_like(pivots) + 1.0, triple(0.0, 0.0, l21 * l10 - l20), triple(0.0, -l10, -l21)
    return unit, diagonal(triple(1.0 / m00, 1.0 / d1, 1.0 / d2))
