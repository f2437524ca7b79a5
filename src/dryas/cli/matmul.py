"""Multiply two matrices by Fox's algorithm.

Blocks are read as they are needed, so the matrices may be larger than memory.

example: dryas matmul a.npy b.npy -o c.npy
"""

import sys
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A.npy", help="the left factor")
    add("b", metavar="B.npy", help="the right factor")
    add("-o", "--output", metavar="C.npy", required=True, help="the product")
    add("--mesh", type=int, metavar="Q", help="use Q × Q blocks (default: from the shapes)")


def main(arguments: Namespace) -> None:
    from dryas.apps import matmul

    result = matmul(arguments.a, arguments.b, mesh=arguments.mesh, output=arguments.output)
    shape = " × ".join(f"{length:,}" for length in result.shape or (1,))
    print(f"wrote {arguments.output}: {shape}, {result.dtype}", file=sys.stderr)
