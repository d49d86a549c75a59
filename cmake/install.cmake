include(CMakePackageConfigHelpers)

# Users link unspool::unspool or unspool::static.
set_target_properties(unspool_shared PROPERTIES EXPORT_NAME unspool)
set_target_properties(unspool_static PROPERTIES EXPORT_NAME static)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)

# The man page and the shells' completions. Further arguments go to each install().
function(install_help_files data_dir man_dir)
  # Debian's zsh looks in another folder under /usr than under any other prefix.
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
    set(zsh_dir vendor-completions)
  else()
    set(zsh_dir site-functions)
  endif()
  install(FILES share/unspool.1 DESTINATION ${man_dir}/man1 ${ARGN})
  install(FILES share/unspool.bash RENAME unspool
          DESTINATION ${data_dir}/bash-completion/completions ${ARGN})
  install(FILES share/unspool.zsh RENAME _unspool DESTINATION ${data_dir}/zsh/${zsh_dir} ${ARGN})
  install(FILES share/unspool.fish DESTINATION ${data_dir}/fish/vendor_completions.d ${ARGN})
endfunction()

install(TARGETS unspool)
install(TARGETS unspool_shared unspool_static EXPORT unspool)
install(DIRECTORY include/unspool TYPE INCLUDE)
install(FILES CONTRIBUTING.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install_help_files(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR})
install(EXPORT unspool NAMESPACE unspool:: FILE unspoolConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(unspoolConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/unspoolConfigVersion.cmake DESTINATION ${package_dir})

# Under these names the tool stands in for others. The links stay off the PATH, where they would
# hide those tools; the build folder has them too.
set(links_dir ${CMAKE_INSTALL_LIBEXECDIR}/unspool)
file(RELATIVE_PATH links_to_tool ${CMAKE_INSTALL_FULL_LIBEXECDIR}/unspool
     ${CMAKE_INSTALL_FULL_BINDIR}/unspool)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/drop-in ${PROJECT_BINARY_DIR}/CMakeFiles/links)
foreach(name addr2line llvm-symbolizer minidump-stackwalk)
  file(CREATE_LINK ../unspool ${PROJECT_BINARY_DIR}/drop-in/${name} SYMBOLIC)
  file(CREATE_LINK ${links_to_tool} ${PROJECT_BINARY_DIR}/CMakeFiles/links/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/CMakeFiles/links/ DESTINATION ${links_dir})

# The pkg-config file finds the rest from its own place, so any --prefix works.
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_headers ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${dependency_libraries})
list(TRANSFORM private_libraries REPLACE "^(.*)/lib([^/]+)\\.(so|a)$" "-L\\1 -l\\2")
list(TRANSFORM private_libraries REPLACE "^([a-z].*)$" "-l\\1")
list(JOIN private_libraries " " private_libraries)
configure_file(cmake/unspool.pc.in unspool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
