# Decides whether to build CUDA and for which GPUs, and adds the CUDA sources to a target.
#
#   TVM_THRUST_CUDA=ON|OFF  forces the choice; otherwise CUDA is built when nvcc is found.
#   TVM_THRUST_CUDA=wheels  takes nvcc from NVIDIA's wheels, which pyproject.toml then asks for.
#   CUDAARCHS               CMake's own variable, such as "80;90" or "75-virtual".

string(TOUPPER "$ENV{TVM_THRUST_CUDA}" want_cuda)
if(NOT want_cuda MATCHES "^(|AUTO|ON|OFF|1|0|WHEELS)$")
  message(FATAL_ERROR "TVM_THRUST_CUDA is '$ENV{TVM_THRUST_CUDA}', expected ON, OFF or wheels")
endif()

if(want_cuda MATCHES "^(OFF|0)$")
  set(CMAKE_CUDA_COMPILER "")
elseif(NOT CMAKE_CUDA_COMPILER)
  if(want_cuda STREQUAL WHEELS)
    find_program(nvcc nvcc PATHS ${python_path} PATH_SUFFIXES nvidia/cu13/bin
                 NO_DEFAULT_PATH NO_CACHE REQUIRED)
    # The wheels have lib where nvcc expects lib64.
    get_filename_component(libraries ${nvcc}/../../lib ABSOLUTE)
    string(APPEND CMAKE_CUDA_FLAGS_INIT " -L${libraries}")
    link_directories(${libraries})
  else()
    find_program(nvcc NAMES $ENV{CUDACXX} nvcc
                 PATHS $ENV{CUDA_HOME}/bin $ENV{CUDA_PATH}/bin /usr/local/cuda/bin NO_CACHE)
  endif()
  if(nvcc)
    set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "The CUDA compiler")
  elseif(want_cuda MATCHES "^(ON|1)$")
    message(FATAL_ERROR "TVM_THRUST_CUDA is ON, but nvcc was not found: put it on PATH, set "
                        "CUDACXX, or use TVM_THRUST_CUDA=wheels to download one")
  endif()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "tvm-thrust: building for the CPU only")
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner)
if(banner MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_LESS 12.1)
  message(FATAL_ERROR "nvcc ${CMAKE_MATCH_1} is too old: set CUDACXX to one of CUDA 12.1 or later, "
                      "or TVM_THRUST_CUDA to wheels (which downloads one) or OFF (the CPU only).")
endif()

# Machine code if nvcc knows the GPU, and otherwise the newest PTX that its driver can compile.
function(architecture_for gpu result)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL ORDER DESCENDING)
  foreach(architecture IN LISTS known)
    if(architecture LESS_EQUAL gpu AND architecture GREATER_EQUAL 75)
      if(architecture LESS gpu)
        message(STATUS "tvm-thrust: nvcc does not know sm_${gpu}, so it builds PTX for that GPU")
        string(APPEND architecture -virtual)
      endif()
      set(${result} ${architecture} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${result} "" PARENT_SCOPE)
endfunction()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(
    COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE present
    RESULT_VARIABLE failed
    ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${present}")
  string(REPLACE "." "" present "${present}")
  if(failed OR NOT present)
    # Machine code for the H100, and PTX that the driver compiles for any other GPU.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90)
  else()
    foreach(gpu IN LISTS present)
      architecture_for(${gpu} architecture)
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture})
    endforeach()
    list(REMOVE_DUPLICATES CMAKE_CUDA_ARCHITECTURES)
    if(NOT CMAKE_CUDA_ARCHITECTURES)
      message(FATAL_ERROR "The GPU is sm_${present}, and tvm-thrust needs sm_75 or later: set "
                          "TVM_THRUST_CUDA=OFF for the CPU only, or CUDAARCHS for another machine.")
    endif()
  endif()
endif()

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# Before tvm-ffi's config, which would make it shared.
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)

function(tvm_thrust_add_cuda target root)
  foreach(source IN LISTS ARGN)
    set(path ${root}/${source})
    if(source MATCHES "/both\\.cc$")
      # CMake compiles a file in one language only, so a .cu file includes this one.
      set(path ${PROJECT_BINARY_DIR}/${source}.cu)
      file(CONFIGURE OUTPUT ${path} CONTENT "#include \"${root}/${source}\"\n")
    endif()
    target_sources(${target} PRIVATE ${path})
  endforeach()

  # Python tells from this list whether a GPU can run the build, so words like "native" are resolved.
  string(MAKE_C_IDENTIFIER "CMAKE_CUDA_ARCHITECTURES_${CMAKE_CUDA_ARCHITECTURES}" resolved)
  string(TOUPPER ${resolved} resolved)
  if(NOT DEFINED ${resolved})
    set(resolved CMAKE_CUDA_ARCHITECTURES)
  endif()
  string(JOIN " " architectures ${${resolved}})
  target_compile_definitions(
    ${target} PRIVATE TC_WITH_CUDA
                      TC_CUDA_BUILD="${CMAKE_CUDA_COMPILER_VERSION} for ${architectures}")
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  set(flags --expt-relaxed-constexpr --extended-lambda --fmad=false -Xcompiler=-Wall,-Wextra
            -Xfatbin=-compress-all)
  if(TVM_THRUST_WERROR)
    list(APPEND flags --Werror=all-warnings -Xcompiler=-Werror)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endfunction()
