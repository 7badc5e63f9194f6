"""Matrix products."""

import re
from math import prod

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, broadcast, require


@rewrite(
    "Gemm",
    "gemm.variable-operands gemm.bias-shape gemm.trans-a gemm.alpha-beta compile.column-as-row",
    "Turned a Gemm into MatMul and Add",
)
def gemm_to_mat_mul(site: Site) -> Value:
    require(site.input(0).rank == site.input(1).rank == 2)
    left, right = (
        ops.transpose(site, site.input(position), (1, 0) if site.attribute(flag) else (0, 1))
        for position, flag in enumerate(("transA", "transB"))
    )
    result = ops.scalar(site, "Mul", ops.matmul(site, left, right), site.attribute("alpha", 1))
    if not site.has(2):
        return result
    beta = site.attribute("beta", 1)
    stored = site.input(2).operand.tensor.stored
    given = site.input(2)
    bias = site.constant(beta * site.array(2)) if stored else ops.scalar(site, "Mul", given, beta)
    return site.emit("Add", result, bias)


@rewrite(
    "MatMul",
    "matmul.vector-operand shape.too-many-dims",
    "Made a MatMul's vector a matrix, and merged its batch dimensions",
)
def mat_mul_of_matrices(site: Site) -> Value:
    left, right = site.inputs
    shapes = (
        (1, *left.shape) if left.rank == 1 else left.shape,
        (*right.shape, 1) if right.rank == 1 else right.shape,
    )
    batch = broadcast(*(shape[:-2] for shape in shapes))
    require(all(prod(shape[:-2]) in (1, prod(batch)) for shape in shapes))
    merged = (
        shape[-2:] if prod(shape[:-2]) == 1 else (prod(batch), *shape[-2:]) for shape in shapes
    )
    left, right = (
        ops.reshape(site, value, shape) for value, shape in zip(site.inputs, merged, strict=True)
    )
    return ops.reshape(site, ops.matmul(site, left, right), site.shape)


@rewrite(
    "Einsum", "op.unsupported", "Turned an Einsum of two operands into Transposes and a MatMul"
)
def einsum_to_mat_mul(site: Site) -> Value:
    equation = re.fullmatch(
        "([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]+)", site.attribute("equation").replace(" ", "")
    )
    require(equation and all(len(set(term)) == len(term) for term in equation.groups()))
    first, second, result = equation.groups() if equation else ()
    require([len(first), len(second)] == [value.rank for value in site.inputs])
    require(set(result) <= set(first + second) and set(first) - set(result) <= set(second))
    sizes = dict(zip(first + second, (*site.input(0).shape, *site.input(1).shape), strict=True))
    batch = [letter for letter in result if letter in first and letter in second]
    rows, columns = (
        [letter for letter in result if letter not in other] for other in (second, first)
    )
    summed = [letter for letter in first if letter not in result]

    def arranged(position: int, letters: str, *groups: list[str]) -> Value:
        order = [letters.index(letter) for group in groups for letter in group]
        require(len(order) == len(letters))
        moved = ops.transpose(site, site.input(position), order)
        return ops.reshape(
            site, moved, [prod(sizes[letter] for letter in group) for group in groups]
        )

    product = ops.matmul(
        site, arranged(0, first, batch, rows, summed), arranged(1, second, batch, summed, columns)
    )
    letters = batch + rows + columns
    unfolded = ops.reshape(site, product, [sizes[letter] for letter in letters])
    return ops.transpose(site, unfolded, [letters.index(letter) for letter in result])
