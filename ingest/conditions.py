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


def cover(rgb: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Something dark and even over `share` of the lens, from one side."""
    covered = rgb.copy()
    side = np.rot90(covered, int(rng.integers(4)))
    side[: round(share * len(side))] = rng.integers(0, 60, 3)
    return noise(covered, 2, rng)
