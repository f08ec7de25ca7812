# The CMake package, the pkg-config file and the .deb. Each finds the rest by relative paths, so an
# installed prefix can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/spool)

install(TARGETS spool spool_autograd spool_nn spool_data EXPORT spool-targets)
install(EXPORT spool-targets NAMESPACE spool:: DESTINATION ${package_dir})
install(DIRECTORY autograd/include/ nn/include/ data/include/ TYPE INCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC FILES_MATCHING PATTERN *.md PATTERN *.svg PATTERN *.png)
if(TARGET spool_mpi)
  install(TARGETS spool_mpi EXPORT spool-mpi-targets)
  install(EXPORT spool-mpi-targets NAMESPACE spool:: DESTINATION ${package_dir})
  install(DIRECTORY data/mpi/include/ TYPE INCLUDE)
endif()

set(spool_static OFF)
if(NOT BUILD_SHARED_LIBS)
  set(spool_static ON)
  set(static_requires "libhwy libutf8proc zlib libzip")
  set(static_libs "-lcsv -ldl")
  # CMake's own --strip passes over static libraries.
  install(CODE "
    foreach(file IN LISTS CMAKE_INSTALL_MANIFEST_FILES)
      if(CMAKE_INSTALL_DO_STRIP AND file MATCHES \"/libspool_[a-z]+[.]a$\")
        execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded \"\$ENV{DESTDIR}\${file}\")
      endif()
    endforeach()")
endif()
include(cmake/fmt.cmake)
spool_fmt_major(fmt_major)
if(fmt_major)
  math(EXPR next_fmt_major "${fmt_major} + 1")
  set(fmt_bounds ">= ${fmt_major}, fmt < ${next_fmt_major}")
endif()
configure_file(cmake/spool-config.cmake.in spool-config.cmake @ONLY)
# A new minor version may ask for changes to a program, which CHANGELOG.md lists.
write_basic_package_version_file(spool-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/dependencies.cmake cmake/fmt.cmake ${PROJECT_BINARY_DIR}/spool-config.cmake
              ${PROJECT_BINARY_DIR}/spool-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
configure_file(cmake/spool.pc.in spool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/spool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The spool project" CACHE STRING "The .deb's maintainer")
  set(CPACK_PACKAGE_DESCRIPTION "The libraries, their headers, the manual and the example programs.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # what the programs need; the next line is for building
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libhwy-dev, libopenblas0-pthread, libutf8proc-dev, libcsv-dev, zlib1g-dev, libzip-dev, pkg-config")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, cmake, libopenmpi-dev")
  include(CPack)
endif()
