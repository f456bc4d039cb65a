cmake_minimum_required(VERSION 3.18)
project(sartor LANGUAGES CXX)

set(SARTOR_LEVELS "host" CACHE STRING "Instruction sets to build for: host, all, or a list of base, v3 and v4")
option(SARTOR_BUILD_TESTS "Build the C++ unit tests, which need GoogleTest" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# cmeel-eigen puts the headers beside the Python packages, where CMake does not look.
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(';'.join(p + '/cmeel.prefix/include' for p in sys.path), end='')"
                OUTPUT_VARIABLE python_includes)
find_path(EIGEN_INCLUDE Eigen/Core HINTS ${python_includes} PATH_SUFFIXES eigen3 REQUIRED)

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR MSVC OR CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(levels base)
elseif(SARTOR_LEVELS STREQUAL "all")
  set(levels base v3 v4)
elseif(SARTOR_LEVELS STREQUAL "host")
  try_run(probe_status probe_built "${CMAKE_BINARY_DIR}/probe" "${PROJECT_SOURCE_DIR}/cpp/bindings/probe.cpp"
          RUN_OUTPUT_VARIABLE levels)
  if(NOT probe_built OR NOT probe_status EQUAL 0)
    set(levels base)
  endif()
else()
  set(levels ${SARTOR_LEVELS})
endif()

set(flags_v3 -march=x86-64-v3)
set(flags_v4 -march=x86-64-v4 -mprefer-vector-width=512)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/sartor/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/bind_*.cpp)

# What Solver.export copies. It takes the modules' object files too, which spare a like compiler minutes of work.
set(shipped sartor/_shipped)
install(DIRECTORY cpp/sartor cpp/standalone DESTINATION ${shipped}/cpp)
install(DIRECTORY "${EIGEN_INCLUDE}/Eigen" DESTINATION ${shipped}/eigen)
install(DIRECTORY licenses DESTINATION ${shipped})
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/toolchain.txt" CONTENT
     "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}")
install(FILES LICENSE "${PROJECT_BINARY_DIR}/toolchain.txt" DESTINATION ${shipped})

# One module for each level: Eigen's types differ between them, so they cannot share a library.
foreach(level IN LISTS levels)
  set(core sartor_core_${level})
  add_library(${core} OBJECT ${core_sources})
  set_target_properties(${core} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_include_directories(${core} PUBLIC cpp)
  target_include_directories(${core} SYSTEM PUBLIC "${EIGEN_INCLUDE}")
  target_compile_definitions(${core} PUBLIC EIGEN_MPL2_ONLY EIGEN_DONT_PARALLELIZE)
  target_precompile_headers(${core} PRIVATE cpp/sartor/linalg/types.h)
  target_link_libraries(${core} PUBLIC Threads::Threads)
  if(NOT MSVC)
    # The last two warnings are false alarms from GCC's own AVX-512 headers.
    target_compile_options(${core} PUBLIC ${flags_${level}} -fno-math-errno -fno-trapping-math -ffp-contract=fast
                           -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  endif()

  set(module _core_${level})
  pybind11_add_module(${module} NO_EXTRAS ${binding_sources})
  target_compile_definitions(${module} PRIVATE SARTOR_MODULE=${module})
  target_link_libraries(${module} PRIVATE ${core})
  install(TARGETS ${module} LIBRARY DESTINATION sartor)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/CMakeFiles/${core}.dir/cpp/sartor" DESTINATION ${shipped}/${module}
          OPTIONAL FILES_MATCHING PATTERN "*.cpp.o")
endforeach()

if(SARTOR_BUILD_TESTS)
  enable_testing()
  list(GET levels 0 test_level)
  add_subdirectory(cpp/tests)
endif()

python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
install(TARGETS _cpu LIBRARY DESTINATION sartor)
