# What `cmake --install` adds to each folder's own rules, and the packages that CPack makes of it all.
include(CMakePackageConfigHelpers)

get_property(layers GLOBAL PROPERTY SYSTOLE_LAYERS)
add_custom_target(systole_installed)
add_dependencies(systole_installed systole ${layers})

install(TARGETS systole ${layers} EXPORT systole RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
install(EXPORT systole NAMESPACE systole:: FILE systole-targets.cmake DESTINATION lib/cmake/systole)
configure_file(cmake/systole-config.cmake.in package/systole-config.cmake @ONLY)
write_basic_package_version_file(package/systole-config-version.cmake VERSION ${PROJECT_VERSION}
                                 COMPATIBILITY SameMinorVersion)
install(FILES cmake/dependencies.cmake cmake/systemc.cmake ${PROJECT_BINARY_DIR}/package/systole-config.cmake
              ${PROJECT_BINARY_DIR}/package/systole-config-version.cmake DESTINATION lib/cmake/systole)
install(FILES LICENSE README.md DESTINATION share/doc/systole)
install(DIRECTORY docs platforms/examples DESTINATION share/doc/systole PATTERN build EXCLUDE)
install(DIRECTORY sw/gpu/examples/ DESTINATION share/doc/systole/gpu-examples)

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_PACKAGE_FILE_NAME systole-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "SystemC/TLM-2.0 models of AI accelerators")
set(CPACK_PACKAGE_DESCRIPTION "The systole command, its kernels and presets, and libraries for your own SoC model.")
set(CPACK_PACKAGE_CONTACT "The Systole authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION electronics)
# dpkg-shlibdeps adds what the program loads. These are what find_package and `systole cc` look for.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(depends pkg-config libsystemc-dev libboost-dev libfmt-dev libyaml-cpp-dev libelf-dev libdw-dev libhwy-dev)
if(SYSTOLE_CLANG)
  string(REGEX MATCH "-[0-9]+$" suffix ${SYSTOLE_CLANG})
  list(APPEND depends clang${suffix} lld${suffix})
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
# CPack's default for a Makefile build is to build everything first, tests included.
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)
include(CPack)
