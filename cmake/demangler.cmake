# Picks the demangler: LLVM's, else the C++ runtime's, else none. Part of dependencies.cmake.

# Adds the C++ runtime that the C compiler would find, and says whether there is one.
macro(use_cxx_runtime found)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libstdc++.a
                  OUTPUT_VARIABLE cxx_archive OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${found} 0)
  if(IS_ABSOLUTE "${cxx_archive}")
    set(${found} 1)
    list(APPEND dependency_libraries stdc++)
    list(APPEND dependency_archives ${cxx_archive})
  endif()
endmacro()

# LLVM's code allocates without limit and aborts on failure. So it is joined with our C++ file into
# one object, whose calls of that kind are renamed to those of src/symbol/demangle_limits.c. Its
# own symbols become local, so that they cannot clash with another LLVM in the same program.
function(add_llvm_demangler archive)
  add_library(unspool_llvm OBJECT src/symbol/demangle_llvm.cpp)
  get_filename_component(root ${archive}/../.. ABSOLUTE)
  target_include_directories(unspool_llvm PRIVATE include src)
  target_include_directories(unspool_llvm SYSTEM PRIVATE ${root}/include)
  target_compile_definitions(unspool_llvm PRIVATE NDEBUG)
  target_compile_options(unspool_llvm PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all -g1)
  if(UNSPOOL_FUZZERS)
    target_compile_options(unspool_llvm PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
  endif()
  set_target_properties(unspool_llvm PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)

  set(object ${PROJECT_BINARY_DIR}/llvm_demangler.o)
  set(renames ${PROJECT_SOURCE_DIR}/cmake/demangler_renames.txt)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${object}
            $<TARGET_OBJECTS:unspool_llvm> ${archive}
    COMMAND ${CMAKE_OBJCOPY} --redefine-syms=${renames} --wildcard --keep-global-symbol=usp_*
            ${object}
    DEPENDS unspool_llvm $<TARGET_OBJECTS:unspool_llvm> ${archive} ${renames}
    VERBATIM)
  add_custom_target(unspool_llvm_joined DEPENDS ${object})
  foreach(target unspool unspool_static unspool_shared unspool_python)
    if(TARGET ${target})
      target_sources(${target} PRIVATE ${object})
      add_dependencies(${target} unspool_llvm_joined)
    endif()
  endforeach()
endfunction()

option(UNSPOOL_WITH_LLVM_DEMANGLE "Use LLVM's library for demangling" ON)
option(UNSPOOL_WITH_CXA_DEMANGLE "Without LLVM's library, use the C++ runtime's demangler" ON)
set(have_llvm_demangle 0)
set(have_cxa_demangle 0)

# The renamed operators are spelled as on 64-bit hosts.
if(UNSPOOL_WITH_LLVM_DEMANGLE AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  find_library(UNSPOOL_LLVM_DEMANGLE_ARCHIVE libLLVMDemangle.a
               HINTS /usr/lib/llvm-19/lib /usr/lib/llvm19/lib /usr/lib64/llvm19/lib
               NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
  include(CheckLanguage)
  if(UNSPOOL_LLVM_DEMANGLE_ARCHIVE)
    check_language(CXX)
  endif()
  if(UNSPOOL_LLVM_DEMANGLE_ARCHIVE AND CMAKE_CXX_COMPILER AND CMAKE_OBJCOPY)
    use_cxx_runtime(have_llvm_demangle)
  endif()
endif()

if(have_llvm_demangle)
  enable_language(CXX)
  cmake_language(DEFER CALL add_llvm_demangler ${UNSPOOL_LLVM_DEMANGLE_ARCHIVE})
else()
  if(UNSPOOL_WITH_CXA_DEMANGLE)
    use_cxx_runtime(have_cxa_demangle)
  endif()
  if(UNSPOOL_WITH_LLVM_DEMANGLE AND have_cxa_demangle)
    message(NOTICE "Building without demangling of MSVC and Rust v0 names: "
                   "install llvm-19-dev and g++ for that")
  elseif(UNSPOOL_WITH_LLVM_DEMANGLE)
    message(NOTICE "Building without demangling: install llvm-19-dev and g++ for that")
  endif()
endif()
list(APPEND dependency_definitions
     USP_HAVE_LLVM_DEMANGLE=${have_llvm_demangle} USP_HAVE_CXA_DEMANGLE=${have_cxa_demangle})
