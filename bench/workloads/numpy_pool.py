"""numpy_pool.py SECONDS: keeps a pool of threads busy with numpy."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy


def work(seed: int) -> float:
    matrix = numpy.random.default_rng(seed).normal(size=(200, 200))
    product = numpy.linalg.solve(matrix @ matrix.T + numpy.eye(200), matrix)
    spectrum = numpy.abs(numpy.fft.fft2(product))
    medians = numpy.apply_along_axis(numpy.median, 1, numpy.sort(spectrum))
    return float(numpy.vectorize(lambda value: value % 1)(medians).sum())


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        while time.process_time() < float(sys.argv[1]):
            sum(pool.map(work, range(16)))
