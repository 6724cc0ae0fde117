cmake_minimum_required(VERSION 3.31)
project(tvm_thrust LANGUAGES CXX)

option(TVM_THRUST_WERROR "Treat warnings in our own code as errors" OFF)
option(TVM_THRUST_SANITIZE "Build the host code with ASan and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import sys; print(';'.join(sys.path))"
  OUTPUT_VARIABLE python_path
  OUTPUT_STRIP_TRAILING_WHITESPACE)
include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)

# A file's name says how it is compiled: *.cu and all under a cuda/ folder only in a CUDA build,
# both.cc once for each device, and the rest for the host.
set(root ${PROJECT_SOURCE_DIR}/src/thrust_contrib)
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*.cc ${root}/*.cu)
set(cuda_sources ${host_sources})
list(FILTER host_sources EXCLUDE REGEX "(^|/)cuda/|\\.cu$")
list(FILTER cuda_sources INCLUDE REGEX "(^|/)cuda/|\\.cu$|/both\\.cc$")

# Every build knows every threshold by name, even where it lacks the kernels.
file(GLOB_RECURSE tunings CONFIGURE_DEPENDS ${root}/tuning.h)
list(JOIN tunings "\"\n#include \"" tunings)
file(CONFIGURE OUTPUT tunings.cc CONTENT "#include \"${tunings}\"\n")
set_source_files_properties(${PROJECT_BINARY_DIR}/tunings.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(tvm_thrust SHARED ${PROJECT_BINARY_DIR}/tunings.cc)
if(CMAKE_CUDA_COMPILER)
  tvm_thrust_add_cuda(tvm_thrust ${root} ${cuda_sources})
endif()
list(TRANSFORM host_sources PREPEND ${root}/)
target_sources(tvm_thrust PRIVATE ${host_sources})
# Not as a system folder, which nvcc would search after an older toolkit's own CCCL.
target_include_directories(tvm_thrust PRIVATE src include ${CCCL_INCLUDE_DIR})
target_link_libraries(tvm_thrust PRIVATE tvm_ffi::header tvm_ffi::shared Threads::Threads
                                         ${CMAKE_DL_LIBS})

# Most of a small file's compile time goes on headers. So CUDA files, and those that deal with the
# FFI, are compiled in batches, and their private names must differ. Only `kFunctions` may repeat.
set_target_properties(tvm_thrust PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11
                                            UNITY_BUILD_UNIQUE_ID kFunctions)
list(FILTER host_sources EXCLUDE REGEX "thrust_contrib/ffi/|/functions\\.cc$")
set_source_files_properties(${host_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(common_headers ${root}/core/error.h ${root}/core/scratch.h ${root}/core/tunable.h)
target_precompile_headers(tvm_thrust PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${common_headers}>")

# A fused multiply-add would move an IoU across its threshold on one device and not the other.
# Where floats may trap, GCC vectorises no loop that chooses between two of them.
set(host_flags -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-trapping-math
               $<$<BOOL:${TVM_THRUST_WERROR}>:-Werror>)
if(TVM_THRUST_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # Without AVX2, so that this build also tests the portable loops.
  list(APPEND host_flags ${sanitizers} -O1 -DTC_NO_AVX2)
  target_link_options(tvm_thrust PRIVATE ${sanitizers})
endif()
target_compile_options(tvm_thrust PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")
target_compile_definitions(
  tvm_thrust PRIVATE $<$<COMPILE_LANGUAGE:CXX>:THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP>)

# Registered functions must outlive any dlclose, and our static CUDA runtime must stay our own.
target_link_options(tvm_thrust PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
set_target_properties(tvm_thrust PROPERTIES INSTALL_RPATH "$ORIGIN/../../tvm_ffi/lib")
install(TARGETS tvm_thrust DESTINATION tvm_thrust/lib)
install(DIRECTORY include DESTINATION tvm_thrust)
install(FILES cmake/tvm_thrust-config.cmake DESTINATION tvm_thrust/lib/cmake/tvm_thrust)
