"""Every change that we make to TVM, and to the programs around it.

`loading` makes them, unless ``TVM_THRUST_DISABLE`` is set. Each file says why it has to.

| file           | what it changes                                                                |
|----------------|--------------------------------------------------------------------------------|
| `imports`      | ``sys.meta_path`` gets one finder, which tells us when a module is imported.   |
| `loading`      | The registry gets our packed functions, in place of TVM's own Thrust ones.     |
| `passes`       | ``DispatchSampling``, ``DispatchSortScan`` and ``LegalizeOps`` start with our  |
|                | lowering. ``ApplyDefaultSchedule`` guards launches that may be empty. There is |
|                | a pipeline named "thrust".                                                     |
| `thrust_names` | ``tvm.contrib.thrust`` sees our functions only where they serve, and TOPI's    |
|                | ``scan_thrust`` casts what they cannot sum.                                    |
| `type_labels`  | ``BF16ComputeLegalize`` and ``FP8ComputeLegalize`` keep our arguments' types.  |
| `importers`    | TVM's ONNX and PyTorch importers note on a function what they lost of it.      |
| `mlc_cache`    | The key of MLC-LLM's JIT cache includes our version and ``TVM_THRUST_MLC``.    |
| `relay`        | On ``import tvm_thrust.relay``: that TVM's registry, five strategies, and      |
|                | ``call_packed``, which refuses to hand us bfloat16.                            |

Where a TVM is not as these expect, `fit` warns once and compiling is left to TVM.
"""
