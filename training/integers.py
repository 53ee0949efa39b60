"""Applies a frozen matrix in integers, both ways. On a CPU that is two to three times as fast."""

from typing import Any

import onnx
import onnxruntime
import torch
from torch import Tensor

_GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
product (uint8[N, K] rows, int8[K, M] matrix) => (int32[N, M] result) <uint8 zero = {128}> {
    result = MatMulInteger(rows, matrix, zero)
}
"""
_OPTIONS = onnxruntime.SessionOptions()
_OPTIONS.intra_op_num_threads = torch.get_num_threads()
# PyTorch's own integer product is thirty times slower than floats on a CPU without VNNI.
_SESSION = onnxruntime.InferenceSession(onnx.parser.parse_model(_GRAPH).SerializeToString(), _OPTIONS)


def _multiply(rows: Tensor, matrix: Tensor) -> Tensor:
    return torch.from_numpy(_SESSION.run(None, {"rows": rows.numpy(), "matrix": matrix.numpy()})[0])


_product = torch.library.custom_op("training::product", _multiply, mutates_args=())
_product.register_fake(lambda rows, matrix: rows.new_empty(rows.shape[0], matrix.shape[1], dtype=torch.int32))


def rounded_matrix(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """In 7 bits, since without VNNI two products must fit in 16. Also its transpose, and its rows' scales."""
    matrix, scale = _rounded(weight, 63)
    return matrix.to(torch.int8), matrix.T.to(torch.int8).contiguous(), scale.T


class IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, matrix: Tensor, transposed: Tensor, scale: Tensor) -> Tensor:
        context.save_for_backward(matrix, scale)
        return _applied(states, transposed) * scale

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        matrix, scale = context.saved_tensors
        return _applied(gradient * scale, matrix), None, None, None


def _applied(states: Tensor, matrix: Tensor) -> Tensor:
    rows, size = _rounded(states, 127)
    return _product((rows + 128).to(torch.uint8), matrix) * size


def _rounded(rows: Tensor, top: int) -> tuple[Tensor, Tensor]:
    size = rows.abs().amax(-1, keepdim=True).clamp(min=1e-20) / top
    return (rows * (1 / size)).round(), size
