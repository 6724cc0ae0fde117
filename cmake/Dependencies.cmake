# Finds tvm-ffi, and CCCL: the headers of Thrust, CUB and libcu++.

execute_process(
  COMMAND ${Python_EXECUTABLE} -m tvm_ffi.config --cmakedir
  OUTPUT_VARIABLE tvm_ffi_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(tvm_ffi CONFIG REQUIRED)

# We need CCCL 3, which CUDA 13 keeps in a folder called cccl. Older toolkits get the wheel's.
list(TRANSFORM CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES APPEND /cccl OUTPUT_VARIABLE in_toolkit)
list(TRANSFORM python_path APPEND /nvidia/cu13/include/cccl OUTPUT_VARIABLE in_wheels)
find_path(CCCL_INCLUDE_DIR thrust/version.h PATHS ${in_toolkit} ${in_wheels}
          NO_DEFAULT_PATH NO_CACHE REQUIRED)
