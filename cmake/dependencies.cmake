# What programs link with. It is installed too, because a static spool leaves that to its users.
find_package(PkgConfig REQUIRED)
pkg_check_modules(spool_highway REQUIRED IMPORTED_TARGET libhwy>=1.0)
pkg_check_modules(spool_openblas REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(spool_utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# libcsv is LGPL, so it is linked dynamically. It has no package file.
find_path(SPOOL_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(SPOOL_CSV_LIBRARY NAMES libcsv${CMAKE_SHARED_LIBRARY_SUFFIX} REQUIRED)
if(NOT TARGET spool_libcsv)
  add_library(spool_libcsv UNKNOWN IMPORTED)
  set_target_properties(spool_libcsv PROPERTIES IMPORTED_LOCATION ${SPOOL_CSV_LIBRARY}
                                                INTERFACE_INCLUDE_DIRECTORIES ${SPOOL_CSV_INCLUDE_DIR})
endif()
