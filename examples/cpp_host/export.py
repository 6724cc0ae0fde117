"""Compiles an ONNX model into a folder for main.cc, and prints the host's arguments."""

import argparse
from pathlib import Path

import numpy as np
import onnx
import tvm
import tvm_thrust
from tvm_thrust.frontend import from_onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="an .onnx file whose inputs are float32")
parser.add_argument("inputs", help="an .npz file with an array for each input")
parser.add_argument("folder", type=Path)
options = parser.parse_args()

model, arrays = onnx.load(options.model), np.load(options.inputs)
tvm_thrust.export_library(tvm.compile(from_onnx(model), "llvm"), options.folder / "model.so")
print("./model.so")
for number, info in enumerate(model.graph.input):
    arrays[info.name].astype(np.float32).tofile(options.folder / f"{number}.bin")
    print(f"{number}.bin", "x".join(map(str, arrays[info.name].shape)))
