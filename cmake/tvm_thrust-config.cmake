# Defines tvm_thrust::tvm_thrust: the installed library, and its header <tvm_thrust/sort_rows.h>.
# That header needs Thrust's, which nvcc brings. Other compilers get them from find_package(Thrust).

if(NOT TARGET tvm_thrust::tvm_thrust)
  get_filename_component(tvm_thrust_PACKAGE_DIR ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
  add_library(tvm_thrust::tvm_thrust SHARED IMPORTED)
  set_target_properties(
    tvm_thrust::tvm_thrust
    PROPERTIES IMPORTED_LOCATION ${tvm_thrust_PACKAGE_DIR}/lib/libtvm_thrust.so
               INTERFACE_INCLUDE_DIRECTORIES ${tvm_thrust_PACKAGE_DIR}/include
               INTERFACE_COMPILE_FEATURES cxx_std_17
               INTERFACE_COMPILE_OPTIONS $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda>)
endif()
