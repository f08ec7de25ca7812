# For `./run script`, which puts a file in this folder for each script: one line that includes it.
file(CONFIGURE OUTPUT scripts/headers.cc CONTENT "")
add_library(script_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/scripts/headers.cc)
target_precompile_headers(script_headers PRIVATE <spool/data.hpp>)
set(scripts script_headers)

file(GLOB stubs CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/scripts/*.cpp)
foreach(stub IN LISTS stubs)
  cmake_path(GET stub STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${stub})
  target_precompile_headers(${name} REUSE_FROM script_headers)
  list(APPEND scripts ${name})
endforeach()

foreach(script IN LISTS scripts)
  target_link_libraries(${script} PRIVATE spool::spool)
  set_target_properties(${script} PROPERTIES RUNTIME_OUTPUT_DIRECTORY scripts CXX_SCAN_FOR_MODULES OFF
                                             EXPORT_COMPILE_COMMANDS OFF)
  # The arithmetic is in the libraries, so more than -O1 would mostly cost waiting. GCC's
  # precompiled headers forget the pragma in tensor.hpp that refuses `x[0, -1]`.
  target_compile_options(${script} PRIVATE -O1 -UNDEBUG $<$<CXX_COMPILER_ID:GNU>:-Werror=comma-subscript>)
endforeach()
