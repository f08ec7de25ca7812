# The program doc-NAME, from that part of some pages. extract.awk describes the parts.
function(doc_program name part library)
  set(extract ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk)
  add_custom_command(OUTPUT ${name}.cpp COMMAND awk -v part=${part} -v out=${name}.cpp -f ${extract} ${ARGN}
                     DEPENDS ${extract} ${ARGN} VERBATIM)
  add_executable(doc-${name} ${name}.cpp)
  spool_test_settings(doc-${name})
  target_compile_options(doc-${name} PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable)
  target_link_libraries(doc-${name} PRIVATE ${library})
endfunction()

set(docs ${PROJECT_SOURCE_DIR}/docs)
file(GLOB pages CONFIGURE_DEPENDS ${docs}/*.md)
doc_program(snippets snippets spool::spool ${PROJECT_SOURCE_DIR}/README.md ${pages})
doc_program(readme program spool::spool ${PROJECT_SOURCE_DIR}/README.md)
doc_program(first-script program spool::spool ${docs}/first-script.md)
doc_program(serving program spool::data_core ${docs}/serving.md)
add_test(NAME docs COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.sh $<TARGET_FILE_DIR:doc-readme>
                           doc-snippets doc-readme doc-first-script doc-serving)

doc_program(training program spool::spool ${docs}/training.md)
add_test(NAME training COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/training_test.sh $<TARGET_FILE_DIR:doc-training>)

if(TARGET spool::mpi)
  doc_program(mpi program spool::mpi ${docs}/mpi.md)
endif()
