"""Simulated light and camera trouble, for training and for the stress test. Sizes are shares of the image."""

import cv2
import numpy as np


def light(rgb: np.ndarray, gain: float | tuple[float, float, float]) -> np.ndarray:
    """More or less light, or with a gain for each channel a colour cast. Highlights clip."""
    return cv2.transform(rgb, np.eye(3) * gain)


def haze(rgb: np.ndarray, share: float, veil: float = 200) -> np.ndarray:
    return cv2.convertScaleAbs(rgb, alpha=1 - share, beta=share * veil)


def blur(rgb: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), sigma * max(rgb.shape[:2]))


def smear(rgb: np.ndarray, length: float) -> np.ndarray:
    """Motion blur along the rows."""
    return cv2.blur(rgb, (1 + round(length * rgb.shape[1]), 1))


def noise(rgb: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """`sigma` is in grey levels."""
    return cv2.add(rgb, rng.standard_normal(rgb.shape, np.float32) * np.float32(sigma), dtype=cv2.CV_8U)


def shadow(rgb: np.ndarray, depth: float, rng: np.random.Generator) -> np.ndarray:
    """Darken one side of a random line by `depth`."""
    angle = rng.uniform(0, 2 * np.pi)
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in rgb.shape[:2])
    beyond = rows[:, None] * float(np.cos(angle)) + columns * float(np.sin(angle)) + rng.uniform(-0.5, 0.5)
    lit = 1 - depth * np.clip(beyond * rng.uniform(4, 40) + 0.5, 0, 1)
    return (rgb * lit[..., None]).astype(np.uint8)


def colourless(rgb: np.ndarray) -> np.ndarray:
    """As from a camera in its night mode."""
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def dirt(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Splashes of mud on the lens."""
    height, width = rgb.shape[:2]
    splashes = np.zeros((height, width), np.float32)
    for x, y, across, along, angle in rng.random((rng.integers(3, 10), 5)).tolist():
        size = [max(height, width) * (0.05 + 0.2 * share) for share in (across, along)]
        cv2.ellipse(splashes, ((x * width, y * height), size, 180 * angle), 1, -1)
    opacity = blur(splashes, rng.uniform(0.001, 0.015))[..., None]
    mud = rng.uniform(10, 110) * np.array([1, rng.uniform(0.65, 1), rng.uniform(0.4, 0.9)], np.float32)
    return (rgb + opacity * (mud - rgb)).astype(np.uint8)


def cover(rgb: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Something dark and even over `share` of the lens, from one side."""
    covered = rgb.copy()
    side = np.rot90(covered, int(rng.integers(4)))
    side[: round(share * len(side))] = rng.integers(0, 60, 3)
    return noise(covered, 2, rng)
