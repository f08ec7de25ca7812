find_package(CLI11 2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(example_common STATIC ${sources})
spool_settings(example_common)
target_include_directories(example_common PUBLIC .)
target_link_libraries(example_common PUBLIC spool::spool
                                     PRIVATE CLI11::CLI11)

# The program spool-NAME, from the folder NAME.
function(spool_example name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(spool-${name} ${sources})
  spool_settings(spool-${name})
  target_link_libraries(spool-${name} PRIVATE example_common)
  install(TARGETS spool-${name})
endfunction()

spool_example(tour)
spool_example(seq2seq)
spool_example(tagger)

spool_example(names)
target_link_libraries(spool-names PRIVATE nlohmann_json::nlohmann_json)
file(GLOB sample CONFIGURE_DEPENDS names/sample/*.txt)
spool_embed(spool-names sample_names ${sample})
