# What is particular to Linux: symbol versions, and the libraries that are preloaded.

file(GLOB crash_sources CONFIGURE_DEPENDS src/crash/preload/*.c)
add_library(unspool_crash MODULE ${crash_sources} $<TARGET_OBJECTS:unspool_handler_objects>)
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

if(NOT HAVE_PERF_EVENT_H)
  return()
endif()

# The program that copies a language's frames in the kernel. The library holds it as data.
if(have_LIBBPF)
  set(bpf_source ${PROJECT_SOURCE_DIR}/src/source/perf/linux/bpf/copy_frames.bpf.c)
  set(bpf_object ${PROJECT_BINARY_DIR}/copy_frames.bpf.o)
  set(bpf_includes ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${UNSPOOL_LIBBPF_INCLUDE_DIR})
  list(TRANSFORM bpf_includes PREPEND -idirafter)
  add_custom_command(OUTPUT ${bpf_object} VERBATIM
    DEPENDS ${bpf_source} src/source/perf/linux/bpf/protocol.h src/runtime/copy_plan.h
    COMMAND ${UNSPOOL_BPF_COMPILER} --target=bpf -O2 -g -std=gnu11 -ffreestanding -Wall -Wextra
            "-fdebug-prefix-map=${PROJECT_SOURCE_DIR}=." -fdebug-compilation-dir=.
            -I ${PROJECT_SOURCE_DIR}/src ${bpf_includes} -c ${bpf_source} -o ${bpf_object})
  set_source_files_properties(src/source/perf/linux/bpf/program.c PROPERTIES
    COMPILE_DEFINITIONS USP_BPF_OBJECT_PATH="${bpf_object}" OBJECT_DEPENDS ${bpf_object})
endif()

# The library that `record --alloc` preloads. A program that has no sanitizer must be able to load
# it, so a build with sanitizers compiles the unwinder for it once more.
file(GLOB alloc_sources CONFIGURE_DEPENDS src/heap/preload/*.c)
list(APPEND alloc_sources src/source/alloc/linux/meeting.c src/base/alloc.c src/base/map.c)
if(UNSPOOL_SANITIZE OR UNSPOOL_FUZZERS)
  list(APPEND alloc_sources ${handler_sources})
else()
  list(APPEND alloc_sources $<TARGET_OBJECTS:unspool_handler_objects>)
endif()
add_library(unspool_alloc MODULE ${alloc_sources})
target_include_directories(unspool_alloc PRIVATE include src)
target_compile_options(unspool_alloc PRIVATE ${strict_warnings} -fno-sanitize=all -fno-plt)
target_link_libraries(unspool_alloc PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(unspool_alloc PRIVATE
  -fno-sanitize=all -static-libgcc LINKER:--no-undefined,--strip-debug)
link_shared(unspool_alloc unspool-alloc.map)
set_target_properties(unspool_alloc PROPERTIES OUTPUT_NAME unspool-alloc)

# The tool holds a copy of that library.
set(alloc_library ${PROJECT_BINARY_DIR}/libunspool-alloc.so)
add_dependencies(unspool unspool_alloc)
set_source_files_properties(src/cli/linux/alloc_library.c PROPERTIES
  COMPILE_DEFINITIONS USP_ALLOC_LIBRARY_PATH="${alloc_library}" OBJECT_DEPENDS ${alloc_library})
