# cmake -S . -B build -Dtvm_thrust_DIR="$(python -m tvm_thrust --cmake-dir)" && cmake --build build
cmake_minimum_required(VERSION 3.24)
project(sort_rows_example LANGUAGES CXX)

find_package(tvm_thrust CONFIG REQUIRED)

# Without a CUDA toolkit, set Thrust_DIR to the lib/cmake/thrust of a copy of CCCL.
find_package(CUDAToolkit QUIET)
find_package(Thrust CONFIG REQUIRED HINTS ${CUDAToolkit_LIBRARY_DIR}/cmake)
thrust_create_target(HostThrust HOST CPP DEVICE CPP)
add_executable(on_host on_host.cc)
target_link_libraries(on_host PRIVATE tvm_thrust::tvm_thrust HostThrust)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_executable(on_device on_device.cu)
  target_link_libraries(on_device PRIVATE tvm_thrust::tvm_thrust)
endif()
