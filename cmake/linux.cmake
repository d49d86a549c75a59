# What is particular to Linux: symbol versions, and libunspool-crash.so.

add_library(unspool_crash MODULE src/crash/preload/preload.c
            $<TARGET_OBJECTS:unspool_handler_objects>)
target_include_directories(unspool_crash PRIVATE include src)
target_compile_options(unspool_crash PRIVATE ${strict_warnings})
target_link_libraries(unspool_crash PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(unspool_crash PRIVATE -static-libgcc)
if(NOT UNSPOOL_SANITIZE)
  target_link_options(unspool_crash PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(unspool_crash PROPERTIES OUTPUT_NAME unspool-crash)
install(TARGETS unspool_crash LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
add_dependencies(unspool unspool_crash)

file(RELATIVE_PATH library_to_program ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_BINDIR}/unspool)
set_source_files_properties(src/crash/linux/namer.c PROPERTIES
  COMPILE_DEFINITIONS USP_LIBRARY_TO_PROGRAM="${library_to_program}")

# A signal handler must not run the loader's lazy binding, which needs much stack, even when it is
# linked into another's program. Nor may its library be unloaded.
target_compile_options(unspool_handler_objects PRIVATE -fno-plt)
function(link_shared target exports)
  set(script ${PROJECT_SOURCE_DIR}/cmake/${exports})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${script},--gc-sections,--eh-frame-hdr,-z,now,-z,nodelete)
endfunction()
link_shared(unspool_shared unspool.map)
link_shared(unspool_crash unspool-crash.map)

target_link_options(unspool PRIVATE LINKER:--gc-sections -static-libgcc)
