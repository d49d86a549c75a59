cmake_minimum_required(VERSION 3.20)

file(STRINGS include/unspool/base.h version_line REGEX "define USP_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(unspool VERSION ${version} LANGUAGES C
        DESCRIPTION "Exact, named stack traces for any platform's binaries")

option(UNSPOOL_TESTS "Build the tests" OFF)
option(UNSPOOL_BENCHMARKS "Build the benchmarks" OFF)
option(UNSPOOL_FUZZERS "Build the libFuzzer targets, which needs Clang" OFF)
option(UNSPOOL_PYTHON "Build the Python package, as the tests and benchmarks also do" OFF)
option(UNSPOOL_SELF_CONTAINED "Link the dependencies into shared libraries too" OFF)
option(UNSPOOL_WERROR "Treat warnings as errors" OFF)
# A cross build would find this machine's.
if(CMAKE_CROSSCOMPILING)
  option(UNSPOOL_DEPENDENCIES "Look for the optional libraries" OFF)
else()
  option(UNSPOOL_DEPENDENCIES "Look for the optional libraries" ON)
endif()
set(UNSPOOL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

# These settings are of the whole build, so they are left to a project that includes this one.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
if(NOT UNSPOOL_DEPENDENCIES)
  foreach(name LIBDEFLATE ZSTD LZMA LZ4 ZLIB JANSSON CURL MSPACK LIBIPT PCRE2 CAPSTONE
               MICROHTTPD LIBBPF LLVM_DEMANGLE CXA_DEMANGLE)
    set(UNSPOOL_WITH_${name} OFF CACHE BOOL "")
  endforeach()
endif()
include(cmake/dependencies.cmake)
if(WIN32)
  list(REMOVE_ITEM dependency_libraries pthread)
  list(REMOVE_ITEM dependency_archives pthread)
  add_compile_definitions(WIN32_LEAN_AND_MEAN __USE_MINGW_ANSI_STDIO=1)
endif()

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -ffunction-sections -fdata-sections -fasynchronous-unwind-tables
                    $<$<BOOL:${UNSPOOL_WERROR}>:-Werror>)
if(UNSPOOL_SANITIZE)
  add_compile_options(-fsanitize=${UNSPOOL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${UNSPOOL_SANITIZE})
endif()
if(UNSPOOL_FUZZERS)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
endif()
set(strict_warnings -Wconversion -Wshadow -Wformat=2 -Wvla -Wundef
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>)

include(cmake/sources.cmake)
set(cli_sources ${sources})
list(FILTER cli_sources INCLUDE REGEX "^src/cli/")
list(REMOVE_ITEM sources ${cli_sources})

file(GLOB page_files CONFIGURE_DEPENDS src/output/flame_graph/* src/output/triage_page/*)
add_custom_command(OUTPUT embedded.c DEPENDS ${page_files} cmake/embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUTPUT=embedded.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

# What a crash handler needs is compiled apart, so that libunspool-crash.so builds without the rest.
list(REMOVE_ITEM sources ${handler_sources})
add_library(unspool_handler_objects OBJECT ${handler_sources})
add_library(unspool_objects OBJECT ${sources} ${optional_sources} embedded.c)
foreach(objects unspool_objects unspool_handler_objects)
  target_include_directories(${objects} PRIVATE include src)
  target_compile_options(${objects} PRIVATE ${strict_warnings})
endforeach()
target_include_directories(unspool_objects SYSTEM PRIVATE ${dependency_includes})
target_compile_definitions(unspool_objects PRIVATE ${dependency_definitions})
set(objects $<TARGET_OBJECTS:unspool_objects> $<TARGET_OBJECTS:unspool_handler_objects>)

add_library(unspool_static STATIC ${objects})
add_library(unspool_shared SHARED ${objects})
foreach(library unspool_static unspool_shared)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME unspool LINKER_LANGUAGE C)
endforeach()
if(UNSPOOL_SELF_CONTAINED)
  set(shared_dependencies ${dependency_archives} -static-libgcc)
  # Such a build is taken to other machines, which keep their libraries in other folders.
  list(TRANSFORM dependency_libraries REPLACE "^.*/lib([^/]+)\\.so$" "\\1")
else()
  set(shared_dependencies ${dependency_libraries})
endif()
target_link_libraries(unspool_static PRIVATE ${dependency_libraries})
target_link_libraries(unspool_shared PRIVATE ${shared_dependencies})
# A project that includes this one links the same names as one that finds it installed.
add_library(unspool::unspool ALIAS unspool_shared)
add_library(unspool::static ALIAS unspool_static)
# The ABI only grows, so the name that programs load stays libunspool.so.0 in every version.
set_target_properties(unspool_shared PROPERTIES VERSION 0.${PROJECT_VERSION} SOVERSION 0)

# The tool takes its dependencies as archives where it can: it then starts sooner, and still works
# when it is copied to a machine that lacks them.
add_executable(unspool ${cli_sources} ${objects})
target_include_directories(unspool PRIVATE include src)
target_compile_options(unspool PRIVATE ${strict_warnings})
target_link_libraries(unspool PRIVATE ${dependency_archives})
set_target_properties(unspool PROPERTIES LINKER_LANGUAGE C)

include(cmake/${host}.cmake)
include(cmake/install.cmake)
if(host STREQUAL "linux" AND (UNSPOOL_PYTHON OR UNSPOOL_TESTS OR UNSPOOL_BENCHMARKS))
  include(cmake/python.cmake)
endif()

if(UNSPOOL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(UNSPOOL_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(UNSPOOL_FUZZERS)
  add_subdirectory(fuzz)
endif()
