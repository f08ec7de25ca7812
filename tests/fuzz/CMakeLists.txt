# libFuzzer needs to see the readers' branches, so they are compiled again with its probes.
file(GLOB_RECURSE readers CONFIGURE_DEPENDS ../../data/src/files/*.cpp ../../data/src/text/*.cpp
     ../../data/src/formats/*.cpp)
add_library(fuzzed_readers STATIC ${readers})
spool_settings(fuzzed_readers)
spool_unite(fuzzed_readers APART numpy)
target_compile_options(fuzzed_readers PUBLIC -O1 -fsanitize=fuzzer-no-link)
target_include_directories(fuzzed_readers PUBLIC ../../data/include PRIVATE ../../data/src)
target_include_directories(fuzzed_readers SYSTEM PRIVATE ${SPOOL_FP16_INCLUDE_DIR})
target_link_libraries(fuzzed_readers PUBLIC spool::nn_core
                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::spool_utf8proc spool_libcsv PkgConfig::spool_zlib
                              PkgConfig::spool_libzip spool_fused)

foreach(name arrays tagged safetensors table)
  add_executable(spool-fuzz-${name} ${name}.cpp)
  spool_settings(spool-fuzz-${name})
  target_link_libraries(spool-fuzz-${name} PRIVATE fuzzed_readers -fsanitize=fuzzer)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_test(NAME fuzz_${name} COMMAND spool-fuzz-${name} -seed=1 -runs=20000 -malloc_limit_mb=64 ${name}
                                     ${CMAKE_CURRENT_SOURCE_DIR}/seeds)
endforeach()
