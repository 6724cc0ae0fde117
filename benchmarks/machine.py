"""What a result was measured on."""

import re
from pathlib import Path

import numpy as np
import torch
from tvm_thrust._native import library


def describe(gpu: bool) -> str:
    if gpu:
        name = f"{torch.cuda.get_device_name()}, CUDA {library.cuda_build().split()[0]}"
    else:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        name = f"{model[1] if model else 'CPU'}, {library.thread_count()} threads"
    return f"{name}, PyTorch {torch.__version__.split('+')[0]}, NumPy {np.__version__}"
