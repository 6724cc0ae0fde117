#!/usr/bin/env bash
# Exports an ONNX detector, and runs it in a C++ program: run.sh [model.onnx inputs.npz]
# Python only compiles and finds paths.
set -euo pipefail
here=$(dirname "$0")
detector=$here/../../tests/data/detectors/faster_rcnn_head
python=${PYTHON:-python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

ffi() { "$python" -m tvm_ffi.config "$1"; }
runtime=$("$python" -c 'import tvm; print(tvm.base._LOADED_LIBS["tvm_runtime"]._name)')
libdir=$(ffi --libdir)
"${CXX:-c++}" -std=c++20 -Wall -Werror "$here/main.cc" -o "$work/host" \
  -isystem "$(ffi --includedir)" -isystem "$(ffi --dlpack-includedir)" \
  -Wl,--no-as-needed "$runtime" -L"$libdir" -ltvm_ffi -Wl,-rpath,"$libdir:$(dirname "$runtime")"

arguments=$("$python" "$here/export.py" "${1:-$detector.onnx}" "${2:-$detector.npz}" "$work/built")
# The folder is complete wherever it lies.
mv "$work/built" "$work/moved"
cd "$work/moved"
"$work/host" $arguments
