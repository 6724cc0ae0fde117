"""Every change that we make to TVM, and to the programs around it.

`loading` makes them, unless ``TVM_THRUST_DISABLE`` is set. Each file says why it has to.

- `imports`: ``sys.meta_path`` gets one finder, which tells us when a module is imported.
- `loading`: the registry gets our packed functions, in place of TVM's own Thrust ones.
- `passes`: ``DispatchSampling``, ``DispatchSortScan`` and ``LegalizeOps`` start with our lowering.
  In a module whose tensors may be empty, ``ApplyDefaultSchedule`` guards the launches and
  outlives a rule that fails, ``LegalizeOps`` keeps some kernels from being fused, and
  ``CallTIRRewrite`` repairs its allocations. There, and for our targets, that pass refuses
  a GPU kernel that the host would run. There is a pipeline named "thrust".
- `exact_math`: ``compile_cuda`` undoes fast math for a model that we imported, which
  ``CallTIRRewrite`` marks.
- `thrust_names`: ``tvm.contrib.thrust`` sees our functions only where they serve, and TOPI's
  ``scan_thrust`` casts what they cannot sum.
- `type_labels`: ``BF16ComputeLegalize`` and ``FP8ComputeLegalize`` keep our arguments' types.
- `importers`: TVM's ONNX and PyTorch importers note on a function what they lost of it.
- `mlc_cache`: the key of MLC-LLM's JIT cache includes our version and ``TVM_THRUST_MLC``.

``import tvm_thrust.relay`` makes these, in a Relay-era TVM:

- `relay`: its registry gets our packed functions, ``call_packed`` refuses to hand them bfloat16,
  and ``tvm.contrib.thrust`` no longer warns.
- `relay_strategies`: five operators get an implementation. While ours is being built, NMS's sort is
  replaced, and inside ``offload_concatenate`` that operator is not fused.

Where a TVM is not as these expect, `fit` warns once and compiling is left to TVM.
"""
