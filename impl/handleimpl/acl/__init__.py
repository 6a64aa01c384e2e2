"""Compute Library's CPU tensor, its memory group and its auxiliary handler."""

from .auxiliary import AuxTensorHandler, TensorPack
from .groups import MemoryGroup1805, MemoryGroup2311, MemoryGroup2411
from .info import TensorInfo
from .tensors import Tensor, Tensor1805, Tensor2311

__all__ = [
    "AuxTensorHandler",
    "MemoryGroup1805",
    "MemoryGroup2311",
    "MemoryGroup2411",
    "Tensor",
    "Tensor1805",
    "Tensor2311",
    "TensorInfo",
    "TensorPack",
]
