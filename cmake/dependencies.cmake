# The optional dependencies. Each can be turned off with -DUNSPOOL_WITH_<NAME>=OFF. This file sets:
#   dependency_definitions  USP_HAVE_<NAME>=0 or 1
#   dependency_includes, dependency_libraries
#   dependency_archives     the same libraries, static where they can be
#   optional_sources

set(dependency_libraries pthread)
set(dependency_archives pthread)

# An empty `library` stands for one that is loaded on first use, so that only its header is needed.
macro(use_if_found name header library debian_package purpose)
  option(UNSPOOL_WITH_${name} "Support ${purpose}" ON)
  set(have_${name} 0)
  if(UNSPOOL_WITH_${name})
    find_path(UNSPOOL_${name}_INCLUDE_DIR ${header})
    if(NOT "${library}" STREQUAL "")
      find_library(UNSPOOL_${name}_LIBRARY ${library})
      find_library(UNSPOOL_${name}_ARCHIVE NAMES lib${library}.a ${library})
    endif()
    if(UNSPOOL_${name}_INCLUDE_DIR AND
       (UNSPOOL_${name}_LIBRARY OR "${library}" STREQUAL ""))
      set(have_${name} 1)
      list(APPEND dependency_includes ${UNSPOOL_${name}_INCLUDE_DIR})
      list(APPEND dependency_libraries ${UNSPOOL_${name}_LIBRARY})
      list(APPEND dependency_archives ${UNSPOOL_${name}_ARCHIVE})
    else()
      message(NOTICE "Building without ${purpose}: install ${debian_package} for that")
    endif()
  endif()
  list(APPEND dependency_definitions USP_HAVE_${name}=${have_${name}})
endmacro()

use_if_found(LIBDEFLATE libdeflate.h deflate libdeflate-dev "zlib-compressed sections")
use_if_found(ZSTD zstd.h zstd libzstd-dev "zstd-compressed sections, recordings and cores")
use_if_found(LZMA lzma.h lzma liblzma-dev "MiniDebugInfo and xz-compressed cores")
use_if_found(LZ4 lz4frame.h lz4 liblz4-dev "lz4-compressed cores")
use_if_found(ZLIB zlib.h z zlib1g-dev "gzip-compressed cores")
use_if_found(JANSSON jansson.h jansson libjansson-dev "reading pages and .ips reports")
use_if_found(CURL curl/curl.h "" libcurl4-openssl-dev "symbol servers, and sending profiles")
use_if_found(MICROHTTPD microhttpd.h "" libmicrohttpd-dev "serving profiles")
use_if_found(MSPACK mspack.h "" libmspack-dev "cabinets in symbol stores")
use_if_found(LIBIPT intel-pt.h "" libipt-dev "Intel Processor Trace")
use_if_found(PCRE2 pcre2.h "" libpcre2-dev "regular expressions")
use_if_found(CAPSTONE capstone/capstone.h "" libcapstone-dev "showing the faulting instruction")
# The program that runs in the kernel is compiled by Clang, whatever compiles the rest.
find_program(UNSPOOL_BPF_COMPILER NAMES clang-19 clang)
if(UNSPOOL_BPF_COMPILER AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  use_if_found(LIBBPF bpf/libbpf.h "" libbpf-dev "reading Python's frames through BPF")
else()
  message(NOTICE "Building without BPF, which is for Linux and needs clang")
  list(APPEND dependency_definitions USP_HAVE_LIBBPF=0)
endif()
list(APPEND dependency_libraries ${CMAKE_DL_LIBS})
list(APPEND dependency_archives ${CMAKE_DL_LIBS})

# Debian compiles Jansson's archive for programs, so its reference to `stdin` cannot be linked into
# a shared library. Only json_loadf has that reference, which is never called, so a copy of the
# archive refers to a symbol that every library has instead.
if(UNSPOOL_SELF_CONTAINED AND UNSPOOL_JANSSON_ARCHIVE MATCHES "\\.a$" AND have_JANSSON)
  set(jansson_copy ${PROJECT_BINARY_DIR}/libjansson.a)
  execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdin=__dso_handle
                          ${UNSPOOL_JANSSON_ARCHIVE} ${jansson_copy} COMMAND_ERROR_IS_FATAL ANY)
  list(TRANSFORM dependency_archives REPLACE ".*/libjansson\\.a$" ${jansson_copy})
endif()

include(${CMAKE_CURRENT_LIST_DIR}/demangler.cmake)
