# Finds tvm-ffi, and the Thrust and CUB headers: the toolkit's if there is one, else the wheel's.

execute_process(
  COMMAND ${Python_EXECUTABLE} -m tvm_ffi.config --cmakedir
  OUTPUT_VARIABLE tvm_ffi_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(tvm_ffi CONFIG REQUIRED)

find_path(
  CCCL_INCLUDE_DIR thrust/version.h
  PATHS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${python_path}
  PATH_SUFFIXES cccl nvidia/cu13/include/cccl
  NO_DEFAULT_PATH NO_CACHE REQUIRED)
