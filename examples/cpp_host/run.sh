#!/usr/bin/env bash
# Exports a model, builds the C++ host and runs it. Python only compiles and finds paths.
set -euo pipefail
here=$(dirname "$0")
python=${PYTHON:-python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

ffi() { "$python" -m tvm_ffi.config "$1"; }
runtime=$("$python" -c 'import tvm; print(tvm.base._LOADED_LIBS["tvm_runtime"]._name)')
plugin=$("$python" -m tvm_thrust --library-path)
libdir=$(ffi --libdir)

"$python" "$here/export.py" "$work/model.so"
"${CXX:-c++}" -std=c++20 -Wall -Werror "$here/main.cc" -o "$work/host" \
  -isystem "$(ffi --includedir)" -isystem "$(ffi --dlpack-includedir)" \
  -L"$libdir" -Wl,-rpath,"$libdir" -ltvm_ffi -ldl
"$work/host" "$runtime" "$plugin" "$work/model.so"
