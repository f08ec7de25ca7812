# What programs link with. It is installed too, because a static spool leaves that to its users.
# It lists what it cannot find in `spool_missing`.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(spool_highway QUIET IMPORTED_TARGET libhwy>=1.0)
  pkg_check_modules(spool_utf8proc QUIET IMPORTED_TARGET libutf8proc)
  pkg_check_modules(spool_zlib QUIET IMPORTED_TARGET zlib)
  pkg_check_modules(spool_libzip QUIET IMPORTED_TARGET libzip>=1.7)
  pkg_check_modules(spool_pcre2 QUIET IMPORTED_TARGET libpcre2-8) # only for pretrained models
endif()

# libcsv is LGPL, so it is linked dynamically. It has no package file.
find_path(SPOOL_CSV_INCLUDE_DIR csv.h)
find_library(SPOOL_CSV_LIBRARY NAMES libcsv${CMAKE_SHARED_LIBRARY_SUFFIX})
if(SPOOL_CSV_INCLUDE_DIR AND SPOOL_CSV_LIBRARY AND NOT TARGET spool_libcsv)
  add_library(spool_libcsv UNKNOWN IMPORTED)
  set_target_properties(spool_libcsv PROPERTIES IMPORTED_LOCATION ${SPOOL_CSV_LIBRARY}
                                                INTERFACE_INCLUDE_DIRECTORIES ${SPOOL_CSV_INCLUDE_DIR})
endif()

# A function, so that a user's own Boost_LIBRARIES and the like stay as they are.
function(spool_find_boost)
  if(NOT TARGET Boost::context) # the project may bring its own
    find_package(Boost 1.74 QUIET CONFIG COMPONENTS context)
  endif()
endfunction()
spool_find_boost()

set(spool_missing "")
if(NOT PKG_CONFIG_FOUND)
  string(APPEND spool_missing " pkg-config")
endif()
if(NOT TARGET Boost::context)
  string(APPEND spool_missing " Boost.Context")
endif()
foreach(spool_name highway utf8proc libcsv zlib libzip)
  if(NOT TARGET PkgConfig::spool_${spool_name} AND NOT TARGET spool_${spool_name})
    string(APPEND spool_missing " ${spool_name}")
  endif()
endforeach()
