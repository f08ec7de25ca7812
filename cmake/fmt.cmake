# The major version of the fmt::fmt target, whether it was found or a parent project builds it.
# fmt's symbols carry that number, so a program and spool link only if theirs are equal.
function(spool_fmt_major result)
  get_target_property(version fmt::fmt VERSION)
  if(NOT version)
    set(version "${fmt_VERSION}")
  endif()
  string(REGEX MATCH "^[0-9]+" major "${version}")
  set(${result} "${major}" PARENT_SCOPE)
endfunction()
