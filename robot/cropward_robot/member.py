"""One member's LiteRT model. Of its two outputs, the logits are the one whose name sorts first."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cropward_robot.errors import BundleError


class Member:
    def __init__(self, model: bytes, threads: int = 1) -> None:
        try:
            self._interpreter = Interpreter(model_content=model, num_threads=threads)
            self._interpreter.allocate_tensors()
            (image,) = self._interpreter.get_input_details()
            logits, embedding = sorted(self._interpreter.get_output_details(), key=lambda output: output["name"])
        except (ValueError, RuntimeError) as error:
            raise BundleError(f"A model in the bundle does not load ({error}). Pull it again.") from error
        self.side, self.outputs, self.width = (
            int(image["shape"][1]),
            int(logits["shape"][1]),
            int(embedding["shape"][1]),
        )
        self._image, self._logits, self._embedding = image["index"], logits["index"], embedding["index"]

    def run(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits and the embedding of one normalised image."""
        interpreter = self._interpreter
        interpreter.set_tensor(self._image, image[None])
        interpreter.invoke()
        return interpreter.get_tensor(self._logits)[0], interpreter.get_tensor(self._embedding)[0]
