# Each NAME_fuzzer.c is a libFuzzer target, which may use the library's internal headers.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.c)
file(GLOB shared_code CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM shared_code ${fuzzers})

add_library(fuzz_harness STATIC ${shared_code})
target_include_directories(fuzz_harness PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_harness PUBLIC unspool_static)

add_custom_target(fuzzers)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_harness)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
  add_dependencies(fuzzers ${name})
endforeach()

# Only the preloaded handler has this file.
target_sources(seccomp_filter_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src/crash/preload/filter.c)
