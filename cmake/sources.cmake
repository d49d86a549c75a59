# Picks the host's sources. This file sets:
#   host             linux, windows or macos
#   sources          all of the library and the tool
#   handler_sources  the part of those that a crash handler needs
#
# Code for one host is in a folder named after it, or in posix/. DIR/fallback/NAME.c is built where
# no DIR/HOST/NAME.c is.

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(host linux)
  set(other_hosts "windows|macos")
elseif(APPLE)
  set(host macos)
  set(other_hosts "linux|windows")
elseif(WIN32 AND NOT MSVC)
  set(host windows)
  set(other_hosts "linux|macos|posix")
else()
  message(FATAL_ERROR "unspool builds for Linux, macOS and Windows, with GCC or Clang")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER sources EXCLUDE REGEX "/(${other_hosts}|preload)/|\\.bpf\\.c$")
if(NOT have_JANSSON)
  list(REMOVE_ITEM sources src/saved/page_data.c)
endif()
if(NOT have_CAPSTONE)
  list(FILTER sources EXCLUDE REGEX "^src/disassembly/capstone/")
endif()
if(host STREQUAL "linux")
  include(CheckIncludeFile)
  check_include_file(linux/perf_event.h HAVE_PERF_EVENT_H)
  if(NOT HAVE_PERF_EVENT_H)
    message(NOTICE "Building without 'unspool record' and 'agent': install the kernel's headers")
    list(FILTER sources EXCLUDE REGEX
         "^src/(agent/|source/(perf|wall|alloc)/linux/|cli/linux/(agent.*|record|alloc_library)\\.c)")
  endif()
endif()
foreach(source ${sources})
  string(REGEX REPLACE "/(${host}|posix)/" "/fallback/" fallback ${source})
  if(NOT fallback STREQUAL source)
    list(REMOVE_ITEM sources ${fallback})
  endif()
endforeach()

set(handler_patterns
  "base/(cursor|safe_text|options|text)" "machine/.*" "module/identity"
  "format/dwarf/(cfi|cfi_program|expression)" "format/elf/(elf|exidx)"
  "format/minidump/(context|output|writer)"
  "unwind/(apply|descent|step|without_rule|trampoline|undo|walker)" "unwind/analysis/.*"
  "unwind/(cfi|code|ehabi|packed)_rule"
  "runtime/last_words/.*"
  "source/reason" "source/process/maps" "self/.*"
  "crash/(annotations|dump_folder|report|settings)"
  "crash/linux/(dump.*|ending|handler|namer|output|reporter|sandbox|thread_stack|threads)")
list(JOIN handler_patterns "|" handler_patterns)
set(handler_sources ${sources})
list(FILTER handler_sources INCLUDE REGEX "^src/(${handler_patterns})\\.c$")
