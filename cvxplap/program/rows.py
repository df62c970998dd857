"""Affine constraints that are not on one value or one difference."""

from typing import NamedTuple

import scipy.sparse as sp

from cvxplap.arrays import Floats, Mask


class Rows(NamedTuple):
    """matrix @ f ≤ limits on a model's own nodes, with equality where `is_equality`."""

    matrix: sp.csr_array
    limits: Floats
    is_equality: Mask
