"""One member's model. Its first output is the logits; a model of single plants has the embedding as its second."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cropward_robot.errors import BundleError


class Member(Protocol):
    side: int
    """Of the input of a model of single plants."""
    widths: list[int]
    """Of its outputs."""

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        """The outputs for one normalised image."""


class LiteMember:
    def __init__(self, model: bytes, threads: int = 1) -> None:
        try:
            self._interpreter = Interpreter(model_content=model, num_threads=threads)
            self._interpreter.allocate_tensors()
            (image,) = self._interpreter.get_input_details()
        except (ValueError, RuntimeError) as error:
            raise _unloadable(error) from error
        outputs = sorted(self._interpreter.get_output_details(), key=lambda output: output["name"])
        self._image, self._shape = image["index"], tuple(image["shape"][1:])
        self._outputs = [output["index"] for output in outputs]
        self.side, self.widths = int(image["shape"][1]), [int(output["shape"][-1]) for output in outputs]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        interpreter = self._interpreter
        if image.shape != self._shape:
            interpreter.resize_tensor_input(self._image, (1, *image.shape))
            interpreter.allocate_tensors()
            self._shape = image.shape
        interpreter.set_tensor(self._image, image[None])
        interpreter.invoke()
        return [interpreter.get_tensor(index)[0] for index in self._outputs]


class OnnxMember:
    """On a GPU where ONNX Runtime's build has one."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise BundleError("This bundle's models are ONNX. Install onnxruntime, or onnxruntime-gpu.") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        wanted = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")
        providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers)
            (self._image,) = self._session.get_inputs()
        except Exception as error:  # Its errors have no base class of their own.
            raise _unloadable(error) from error
        outputs = sorted(self._session.get_outputs(), key=lambda output: output.name)
        self._outputs = [output.name for output in outputs]
        self.side, self.widths = self._image.shape[1], [output.shape[-1] for output in outputs]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        return [output[0] for output in self._session.run(self._outputs, {self._image.name: image[None]})]


RUNTIMES: dict[str, Callable[[bytes, int], Member]] = {"tflite": LiteMember, "onnx": OnnxMember}


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


def _unloadable(error: Exception) -> BundleError:
    return BundleError(f"A model in the bundle does not load ({error}). Pull it again.")
