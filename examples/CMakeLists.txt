find_package(CLI11 2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(example_common STATIC ${sources})
spool_settings(example_common)
spool_optimise_for_size(example_common)
spool_unite(example_common)
target_include_directories(example_common PUBLIC .)
target_link_libraries(example_common PUBLIC spool::data_core
                                     PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# The program spool-NAME, from the folder NAME. All but its main.cpp is the library example_NAME.
function(spool_example name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main.cpp$")
  add_library(example_${name} STATIC ${sources})
  spool_settings(example_${name})
  spool_optimise_for_size(example_${name})
  spool_unite(example_${name})
  target_link_libraries(example_${name} PUBLIC example_common)
  spool_program(${name} example_${name})
endfunction()

function(spool_program name)
  add_executable(spool-${name} ${name}/main.cpp)
  spool_settings(spool-${name})
  target_link_libraries(spool-${name} PRIVATE ${ARGN})
  if(SPOOL_INSTALL)
    install(TARGETS spool-${name})
  endif()
endfunction()

spool_example(tour)
spool_example(seq2seq)
spool_example(tagger)
spool_example(trees)

if(SPOOL_BUILD_PRETRAINED)
  spool_example(finetune)
  target_link_libraries(example_finetune PUBLIC spool::pretrained)
endif()

spool_example(lm)
target_link_libraries(example_lm PRIVATE nlohmann_json::nlohmann_json)

spool_example(names)
file(GLOB sample CONFIGURE_DEPENDS names/sample/*.txt)
spool_embed(example_names sample_names ${sample})

if(TARGET spool::mpi)
  spool_program(names-mpi example_names spool::mpi)
  spool_program(lm-mpi example_lm spool::mpi)
endif()
