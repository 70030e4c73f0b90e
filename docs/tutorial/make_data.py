import numpy as np

random = np.random.default_rng(0)
x = random.standard_normal((600, 700), np.float32)
w = random.standard_normal((700, 1000), np.float32)
bias = 10 * random.standard_normal(1000, np.float32)
for name, array in {"x": x, "w": w, "bias": bias, "expected": np.maximum(x @ w + bias, 0)}.items():
    np.save(f"{name}.npy", array)
